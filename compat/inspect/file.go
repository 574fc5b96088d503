// Package inspect reads, with no GPU, which CUDA libraries a file needs and which GPUs
// its code is for.
//
// Files are not trusted. Only a binary's headers and kernels' names are read, and nothing is run. Archives are
// streamed, and the time, memory and temporary space that a file can take are bounded.
// All functions are safe for concurrent use.
package inspect

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"syscall"

	"github.com/gpumatrix/gpumatrix/internal/lazyregexp"
	"github.com/gpumatrix/gpumatrix/matrix/cuda"
)

// These bounds are far above those of any real library. debug/elf has none, and inflates compressed sections.
const (
	maxSections     = 1 << 20
	maxDynamicBytes = 64 << 10
	maxNeeded       = 100
	maxNameBytes    = 16 << 10
	// Bazel lists a folder for each dependency, which gives TensorFlow 2.22 a search path of 22 KB.
	maxSearchPathBytes = 256 << 10
)

// ErrNotELF means that a file is not a 64-bit Linux library, program or object.
var ErrNotELF = errors.New("not a 64-bit ELF file")

// gpuLibrary matches libcublas and libnccl, but not libcurl or libnvme.
var gpuLibrary = lazyregexp.New(`^lib(cu(da|blas|dnn|dss|fft|file|pti|rand|solver|sparse|tensor)|` +
	`nv(idia-|rtc|JitLink|ToolsExt|jpeg|infer|onnx|shmem|vm|cuvid|fatbin)|nccl|npp|magma)`)

// File is what one file needs and holds.
type File struct {
	Path string `json:"path"`
	// Needed is the GPU libraries that the loader must find before the file can be used.
	Needed []string `json:"needed"`
	// Delayed is the GPU libraries that Windows loads only at the first call into them.
	Delayed []string `json:"delayed,omitempty"`
	cuda.Code
	// Relocatable is set for an object whose GPU code has yet to be linked, as after nvcc -rdc.
	Relocatable bool `json:"relocatable,omitempty"`

	// searchPath is where the file itself tells the loader to look.
	searchPath []string
	// headers counts those read, across all its sections.
	headers int
	// unreadCode says what GPU code it has that is not counted in Code.
	unreadCode string
	forWindows bool
	links      Links
	// ptx is the newest version of its PTX, as a piece has it.
	ptx     uint32
	typical typical
	// fatbins is its sections of GPU code, while it is open. Only findParts sets parts.
	fatbins []*io.SectionReader
	parts   []Parts
}

// maxFileNameBytes is Linux's NAME_MAX.
const maxFileNameBytes = 255

// Read inspects one library, program or object. It opens no archive.
func Read(path string) (File, error) {
	var inspected File
	err := withFile(path, func(data *io.SectionReader) (err error) {
		parser := parse
		if magic, _ := readValue[[2]byte](data, 0); string(magic[:]) == "MZ" { // A short file has no magic.
			parser = parseWindows
		}
		inspected, err = parser(data)
		// The resources come last in a file, so they are not read where it may be a stream's.
		if p, peErr := openPE(data); inspected.forWindows && peErr == nil {
			inspected.links.Description, inspected.links.Version = p.versionStrings()
		}
		return err
	})
	inspected.Path, inspected.fatbins = path, nil
	if err != nil {
		return inspected, fmt.Errorf("%s: %w", path, err)
	}
	return inspected, nil
}

// withFile calls use with a regular file's content. For anything else it returns ErrNotELF.
func withFile(path string, use func(*io.SectionReader) error) error {
	// Without O_NONBLOCK, a named pipe would block the open.
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return withoutPath(err)
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil {
		return withoutPath(err)
	}
	if !info.Mode().IsRegular() {
		return ErrNotELF
	}
	return use(io.NewSectionReader(file, 0, info.Size()))
}

func withoutPath(err error) error {
	if pathError := new(fs.PathError); errors.As(err, &pathError) {
		return pathError.Err
	}
	return err
}

// newFile has empty lists rather than nil ones, for the JSON.
func newFile() File { return File{Needed: []string{}, Code: cuda.Code{}.With(cuda.Code{})} }

// parseFatbin reads GPU code that is a file of its own.
func parseFatbin(r *io.SectionReader) (File, error) {
	file := newFile()
	err := file.readFatbins(r, 0, uint64(r.Size()))
	return file, err
}

func parse(r *io.SectionReader) (File, error) {
	file := newFile()
	var header elf.Header64
	if binary.Read(r, binary.LittleEndian, &header) != nil || string(header.Ident[:len(elf.ELFMAG)]) != elf.ELFMAG ||
		elf.Class(header.Ident[elf.EI_CLASS]) != elf.ELFCLASS64 || elf.Data(header.Ident[elf.EI_DATA]) != elf.ELFDATA2LSB {
		return file, ErrNotELF
	}
	file.links.Machine = header.Machine
	sections, names, err := readSections(r, header)
	if err != nil {
		return file, err
	}
	if elf.Machine(header.Machine) == elf.EM_CUDA {
		file.unreadCode = "a cubin"
	}
	const fatbinName, relocatableName = ".nv_fatbin\x00", "__nv_relfatbin\x00"
	name := make([]byte, len(relocatableName))
	var seenDynamic bool
	var fatbinBytes uint64
	// The first section is reserved, and tools that patch a file may leave anything in it.
	for _, section := range sections[1:] {
		switch kind := elf.SectionType(section.Type); {
		case kind == elf.SHT_DYNAMIC && !seenDynamic:
			seenDynamic = true
			err = file.readDynamic(r, section, sections)
		case kind == elf.SHT_PROGBITS:
			n, _ := names.ReadAt(name, int64(section.Name))
			// __nv_relfatbin is for linking and is never loaded, so it counts only in an object.
			relocatable := string(name[:n]) == relocatableName
			if relocatable && elf.Type(header.Type) != elf.ET_REL {
				file.unreadCode = "its GPU code is relocatable, and must be linked before it can run"
				continue
			}
			if !relocatable && !bytes.HasPrefix(name[:n], []byte(fatbinName)) {
				continue
			}
			file.Relocatable = file.Relocatable || relocatable
			fatbinBytes += section.Size
			if fatbinBytes > uint64(r.Size()) {
				return file, damaged("its GPU code is larger than the file")
			}
			err = file.readFatbins(r, section.Off, section.Size)
		}
		if err != nil {
			return file, err
		}
	}
	return file, nil
}

func damaged(why string) error { return errors.New("damaged or cut short: " + why) }

// part returns a range of the file, or an error if the file does not hold it.
func part(r *io.SectionReader, offset, size uint64) (*io.SectionReader, error) {
	if total := uint64(r.Size()); offset > total || size > total-offset {
		return nil, damaged("a section lies past its end")
	}
	return io.NewSectionReader(r, int64(offset), int64(size)), nil
}

func readTable[T any](r *io.SectionReader, offset, count uint64) ([]T, error) {
	table, err := part(r, offset, count*uint64(binary.Size(*new(T))))
	if err != nil {
		return nil, err
	}
	entries := make([]T, count)
	return entries, binary.Read(table, binary.LittleEndian, entries)
}

func readSections(r *io.SectionReader, header elf.Header64) (sections []elf.Section64, names *io.SectionReader, err error) {
	if header.Shoff == 0 {
		return nil, nil, errors.New("its section table has been stripped, so its GPU code cannot be found")
	}
	sections, err = readTable[elf.Section64](r, header.Shoff, 1)
	if err != nil {
		return nil, nil, err
	}
	// Numbers too large for the header are kept in the first section.
	count, namesIndex := uint64(header.Shnum), uint64(header.Shstrndx)
	if count == 0 {
		count = sections[0].Size
	}
	if elf.SectionIndex(header.Shstrndx) == elf.SHN_XINDEX {
		namesIndex = uint64(sections[0].Link)
	}
	if count > maxSections || namesIndex >= count {
		return nil, nil, damaged("its section table makes no sense")
	}
	sections, err = readTable[elf.Section64](r, header.Shoff, count)
	if err != nil {
		return nil, nil, err
	}
	names, err = part(r, sections[namesIndex].Off, sections[namesIndex].Size)
	return sections, names, err
}

func (f *File) readDynamic(r *io.SectionReader, section elf.Section64, sections []elf.Section64) error {
	if section.Size > maxDynamicBytes || int(section.Link) >= len(sections) {
		return damaged("its dynamic section makes no sense")
	}
	entries, err := readTable[elf.Dyn64](r, section.Off, section.Size/uint64(binary.Size(elf.Dyn64{})))
	if err != nil {
		return err
	}
	table, err := part(r, sections[section.Link].Off, sections[section.Link].Size)
	if err != nil {
		return err
	}
	var searchPath *elf.Dyn64
	buffer := make([]byte, maxNameBytes)
	for _, entry := range entries {
		tag := elf.DynTag(entry.Tag)
		if tag == elf.DT_NULL {
			break
		}
		if tag == elf.DT_RPATH && !f.links.IsRunPath || tag == elf.DT_RUNPATH {
			searchPath, f.links.IsRunPath = &entry, tag == elf.DT_RUNPATH
		}
		if tag != elf.DT_NEEDED {
			continue
		}
		name, err := readString(table, entry.Val, buffer)
		if err != nil {
			return err
		}
		if len(name) > maxFileNameBytes {
			continue
		}
		f.links.Needed = append(f.links.Needed, string(name))
		if gpuLibrary.Match(name) {
			f.Needed = append(f.Needed, string(name))
		}
	}
	if len(f.Needed) > maxNeeded {
		return damaged("it needs too many libraries")
	}
	if searchPath == nil {
		return nil
	}
	dirs, err := readString(table, searchPath.Val, make([]byte, min(maxSearchPathBytes, table.Size())))
	if err != nil {
		return err
	}
	f.searchPath = strings.Split(string(dirs), ":")
	return nil
}

// readString returns the part of the buffer that holds a string table's entry.
func readString(table *io.SectionReader, offset uint64, buffer []byte) ([]byte, error) {
	n, _ := table.ReadAt(buffer, int64(min(offset, uint64(table.Size())))) // A short read leaves no NUL.
	text, _, ended := bytes.Cut(buffer[:n], []byte{0})
	if !ended {
		return nil, damaged("a name has no end")
	}
	return text, nil
}
