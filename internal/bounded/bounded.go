// Package bounded reads a file whole, unless it is too large for that.
package bounded

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
)

// maxSettings bounds every file of settings or credentials. A trust store with all public authorities has about 200 KB.
const maxSettings = 4 << 20

// ErrTooLarge is for the caller to put in its own words.
var ErrTooLarge = errors.New("the file is over its limit")

// ReadSettings reads a file of settings or credentials. what names its role, for errors.
func ReadSettings(what, name string) ([]byte, error) {
	var data []byte
	file, err := os.Open(name)
	if err == nil {
		defer file.Close()
		data, err = ReadAll(file, maxSettings)
	}
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fmt.Errorf("cannot read the %s %s: %w", what, name, failure.Err)
	}
	if errors.Is(err, ErrTooLarge) {
		return nil, fmt.Errorf("the %s %s is over the limit of %d MiB", what, name, maxSettings>>20)
	}
	return data, err
}

// ReadAll stops one byte past the limit, so an endless file is refused too.
func ReadAll(file io.Reader, limit int) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(file, int64(limit)+1))
	if len(data) > limit {
		return nil, ErrTooLarge
	}
	return data, err
}
