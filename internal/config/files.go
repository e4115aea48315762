package config

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxFile bounds every file read here. A trust store with all public authorities has about 200 KB.
const maxFile = 4 << 20

// readFile reads a small file. what names its role, for errors.
func readFile(what, path string) ([]byte, error) {
	file, err := os.Open(path)
	var data []byte
	if err == nil {
		defer file.Close()
		data, err = io.ReadAll(io.LimitReader(file, maxFile+1))
	}
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		err = failure.Err
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("cannot read the %s %s: %w", what, path, err)
	case len(data) > maxFile:
		return nil, fmt.Errorf("the %s %s is over the limit of %d MiB", what, path, maxFile>>20)
	}
	return data, nil
}

// readText is readFile for a file that an editor may have given a byte order mark.
func readText(what, path string) (string, error) {
	data, err := readFile(what, path)
	return decodeText(data), err
}

func decodeText(data []byte) string {
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data) // these decoders replace what they cannot read
	return string(text)
}
