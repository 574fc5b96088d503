package report

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gpumatrix/gpumatrix/internal/badinput"
	"github.com/gpumatrix/gpumatrix/results/table"
)

const (
	fetchTimeout = time.Minute
	maxRedirects = 10
)

// Load reads anyone's table from a file or its folder, or from an HTTP or HTTPS URL. Its source is fit to show: that of a
// URL has no password and no query. The table's texts are untrusted, and may hold anything.
func Load(ctx context.Context, from string) (t table.Table, source string, err error) {
	var data []byte
	address, urlErr := url.Parse(from)
	switch {
	case urlErr == nil && (address.Scheme == "http" || address.Scheme == "https"):
		source = (&url.URL{Scheme: address.Scheme, Host: address.Host, Path: address.Path}).String()
		data, err = fetch(ctx, from)
	case strings.Contains(from, "://"):
		return t, "", badinput.Errorf("the table's address is no HTTP or HTTPS URL; name a %s by one, or by its path", JSONFile)
	default:
		source = from
		if info, err := os.Stat(from); err == nil && info.IsDir() {
			source = filepath.Join(from, JSONFile)
		}
		data, err = readFile(source)
	}
	if err != nil {
		return t, source, fmt.Errorf("cannot read %s: %w", source, err)
	}
	t, err = table.Parse(data)
	if err != nil {
		return t, source, badinput.Errorf("%s is not a table: %w; name a %s", source, err, JSONFile)
	}
	return t, source, nil
}

func readFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, badinput.Mark(errors.Unwrap(err))
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	data, err := readBounded(file, info.Size())
	return data, badinput.Mark(err)
}

func fetch(ctx context.Context, address string) ([]byte, error) {
	client := http.Client{Timeout: fetchTimeout, CheckRedirect: func(next *http.Request, earlier []*http.Request) error {
		if len(earlier) > maxRedirects || earlier[0].URL.Scheme == "https" && next.URL.Scheme != "https" {
			return badinput.Errorf("it redirects too often, or away from HTTPS")
		}
		return nil
	}}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, errors.Unwrap(err) // The wrapper repeats the URL, with its query.
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode == http.StatusOK {
		return readBounded(response.Body, response.ContentLength)
	}
	err = fmt.Errorf("the server answers %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	if response.StatusCode >= http.StatusInternalServerError || response.StatusCode == http.StatusTooManyRequests {
		return nil, err
	}
	return nil, badinput.Mark(err)
}

// readBounded takes the size that r is expected to have, which may be wrong.
func readBounded(r io.Reader, size int64) ([]byte, error) {
	data := bytes.NewBuffer(make([]byte, 0, min(size, MaxFileBytes)+bytes.MinRead))
	_, err := data.ReadFrom(io.LimitReader(r, MaxFileBytes+1))
	if data.Len() > MaxFileBytes {
		return nil, badinput.Errorf("it is over %d MiB, which no table may be", MaxFileBytes>>20)
	}
	return data.Bytes(), err
}
