package dir

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"maps"
	"os"
	"slices"
)

const (
	// Values may be secrets.
	private       = 0o600
	privateFolder = 0o700

	gitAttributesFile = ".gitattributes"
	gitAttributes     = "# Each file is a znode's value, byte for byte. Git must not change its line ends.\n* -text\n"
)

// Apply replaces each file whole. Until the last is done the index says so, and the folder cannot be read as a tree.
func (p *Plan) Apply(ctx context.Context) error {
	if p.Written+len(p.stale) > 0 {
		if err := p.markUnfinished(); err != nil {
			return err
		}
	}
	for _, file := range slices.Backward(p.stale) {
		if err := context.Cause(ctx); err != nil {
			return err
		}
		if err := p.root.Remove(file); err != nil {
			return p.errorAt(file, err)
		}
	}
	for done, e := range p.wanted {
		if err := p.write(e); err != nil {
			return err
		}
		if err := context.Cause(ctx); err != nil {
			return err
		}
		p.job.Progress("written", done)
	}
	if _, err := p.root.Lstat(gitAttributesFile); errors.Is(err, fs.ErrNotExist) {
		if err := p.replace(gitAttributesFile, []byte(gitAttributes), private, false); err != nil {
			return err
		}
	}
	return p.writeRecords(p.final, p.finalSums)
}

// markUnfinished records both the old files and the new, so that the next export can go on from any point.
func (p *Plan) markUnfinished() error {
	index := *p.index
	index.dirHeader = p.final.dirHeader
	index.Unfinished = true
	index.unreadable = nil
	maps.Copy(index.files, p.final.files)
	maps.Copy(index.longNames, p.final.longNames)
	either := maps.Clone(p.finalSums)
	for file, old := range p.replacedSums {
		either[file] = slices.Concat(old, either[file])
	}
	return p.writeRecords(&index, either)
}

func (p *Plan) writeRecords(index *dirIndex, written sums) error {
	if err := p.replace(sumsFile, written.encode(), private, true); err != nil {
		return err
	}
	return p.replace(dirIndexFile, index.encode(), private, true)
}

func (p *Plan) write(e wantedEntry) error {
	switch {
	case e.mode.IsDir() && e.exists, e.current:
		return nil
	case e.mode.IsDir():
		return p.errorAt(e.file, p.root.Mkdir(e.file, privateFolder))
	}
	value, err := p.image.Value(e.index)
	if err != nil {
		return err
	}
	return p.replace(e.file, value, cmp.Or(e.permissions, private), e.exists)
}

// replace writes a draft and renames it. With sync, a power cut cannot lose both the old bytes and the new.
func (p *Plan) replace(file string, data []byte, permissions fs.FileMode, sync bool) error {
	name := ownPrefix + rand.Text()
	draft, err := p.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, permissions)
	if err != nil {
		return p.errorAt(file, err)
	}
	_, err = draft.Write(data)
	if err == nil && sync {
		err = draft.Sync()
	}
	closeErr := draft.Close()
	if err = cmp.Or(err, closeErr); err == nil {
		err = p.root.Rename(name, file)
	}
	if err != nil {
		_ = p.root.Remove(name) // the first error is the one to report
	}
	return p.errorAt(file, err)
}
