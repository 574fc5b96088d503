package pip

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"gopkg.in/ini.v1"

	"github.com/gpumatrix/gpumatrix/worker/provider"
)

const (
	// pytorchIndex has a folder for each CUDA. A machine names its mirror in pytorchVariable.
	pytorchIndex    = "https://download.pytorch.org/whl"
	pytorchVariable = "GPUMATRIX_PYTORCH_INDEX"
)

func pytorchFolder(folder string) string {
	return asURL(cmp.Or(os.Getenv(pytorchVariable), pytorchIndex)) + "/" + folder
}

// indexes are addresses, perhaps with credentials. A package comes from the first that has its name.
type indexes struct {
	first []string
	// last is "" for the one that uv has built in.
	last string
}

func (ix indexes) all() []string { return append(slices.Clone(ix.first), ix.last) }

func asURL(address string) string {
	if strings.HasPrefix(address, "/") {
		address = (&url.URL{Scheme: "file", Path: address}).String()
	}
	return strings.TrimSuffix(address, "/")
}

// findIndexes returns the channels, with any credentials that the machine holds for them. With no channels, it returns the machine's own.
func findIndexes(channels []string) (found indexes, err error) {
	sources, err := readSettings()
	var known []string
	for _, source := range sources {
		if known = append(known, source.all()...); found.first == nil {
			found.first = source.first
		}
		found.last = cmp.Or(found.last, source.last)
	}
	if len(channels) == 0 {
		return found, err
	}
	addresses := make([]string, len(channels))
	for i, channel := range channels {
		addresses[i] = asURL(channel)
		if k := slices.IndexFunc(known, func(address string) bool { return provider.StripCredentials(address) == addresses[i] }); k >= 0 {
			addresses[i] = known[k]
		}
	}
	return indexes{addresses[:len(addresses)-1], addresses[len(addresses)-1]}, err
}

// readSettings lists what uv's and pip's settings say of indexes, the one that counts most first. uv is
// not left to read them, since the rest of them could override a cell's versions or mix its indexes.
func readSettings() (sources []indexes, err error) {
	add := func(last string, first ...string) {
		source := indexes{last: address(last)}
		for _, entry := range strings.Fields(strings.Join(first, " ")) {
			source.first = append(source.first, address(entry))
		}
		sources = append(sources, source)
	}
	// A parser's own words would quote the line, which may hold a password.
	read := func(paths []string, parse func([]byte) error) {
		for _, path := range paths {
			if data, fault := os.ReadFile(path); !errors.Is(fault, fs.ErrNotExist) && path != os.DevNull && (fault != nil || parse(data) != nil) {
				err = errors.Join(err, fmt.Errorf("the settings in %s cannot be read", path))
			}
		}
	}
	config, _ := os.UserConfigDir() // Without a home, there are only the machine's.

	add(cmp.Or(os.Getenv("UV_DEFAULT_INDEX"), os.Getenv("UV_INDEX_URL")), os.Getenv("UV_INDEX"), os.Getenv("UV_EXTRA_INDEX_URL"))
	read([]string{os.Getenv("UV_CONFIG_FILE"), config + "/uv/uv.toml", "/etc/uv/uv.toml"}, func(data []byte) error {
		type urls struct {
			Last  string   `toml:"index-url"`
			First []string `toml:"extra-index-url"`
		}
		var file struct {
			urls
			Pip   urls
			Index []struct {
				Name, URL         string
				Default, Explicit bool
			}
		}
		fault := toml.Unmarshal(data, &file)
		for _, index := range slices.Backward(file.Index) {
			if entry := index.Name + "=" + index.URL; index.Default {
				file.Last = entry
			} else if !index.Explicit {
				file.First = slices.Insert(file.First, 0, entry)
			}
		}
		add(cmp.Or(file.Pip.Last, file.Last), append(file.Pip.First, file.First...)...)
		return fault
	})
	add(os.Getenv("PIP_INDEX_URL"), os.Getenv("PIP_EXTRA_INDEX_URL"))
	read([]string{os.Getenv("PIP_CONFIG_FILE"), config + "/pip/pip.conf", filepath.Join("/", os.Getenv("HOME"), ".pip/pip.conf"), "/etc/pip.conf"}, func(data []byte) error {
		file, fault := ini.LoadSources(ini.LoadOptions{AllowPythonMultilineValues: true, IgnoreInlineComment: true}, data)
		if fault != nil {
			return fault
		}
		for _, name := range []string{"install", "global"} {
			add(file.Section(name).Key("index-url").Value(), file.Section(name).Key("extra-index-url").Value())
		}
		return nil
	})
	return sources, err
}

var (
	namedIndex = regexp.MustCompile(`^(?:([\w.-]*)=)?(.*)`)
	notInName  = strings.NewReplacer("-", "_", ".", "_")
)

// address reads URL or NAME=URL. By a name, uv's variables give an index its credentials.
func address(entry string) string {
	parts := namedIndex.FindStringSubmatch(strings.TrimSpace(entry))
	prefix := "UV_INDEX_" + strings.ToUpper(notInName.Replace(parts[1]))
	user, password := os.Getenv(prefix+"_USERNAME"), os.Getenv(prefix+"_PASSWORD")
	parsed, err := url.Parse(asURL(parts[2]))
	if err != nil || user+password == "" {
		return asURL(parts[2])
	}
	parsed.User = url.UserPassword(user, password)
	return parsed.String()
}

// hide takes credentials out of a text. Some indexes have a token in their path, so of the machine's own only the host is left.
func (ix indexes) hide(text string, channels []string) string {
	text = provider.Redact(text)
	for _, address := range append(ix.all(), os.Getenv(pytorchVariable)) {
		address = asURL(provider.StripCredentials(address))
		if parsed, err := url.Parse(address); err == nil && parsed.Host != "" && !slices.Contains(channels, address) {
			text = regexp.MustCompile(regexp.QuoteMeta(parsed.Host)+"/[^\\s`)]*").ReplaceAllLiteralString(text, parsed.Host)
		}
	}
	return text
}
