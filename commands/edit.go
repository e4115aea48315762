package commands

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"unicode/utf8"

	"zksh/internal/bounded"
	"zksh/internal/change"
	"zksh/internal/child"
	"zksh/internal/command"
	"zksh/internal/crash"
	"zksh/internal/localfile"
	"zksh/internal/output"
	"zksh/internal/value"
	"zksh/internal/znode"
)

func init() {
	declareWriter(writer{
		Command: command.Command{
			Name: "edit", Family: command.Nodes, Needs: znode.Live,
			Summary: "change a value in $EDITOR",
			Detail: "Writes back only if nobody else has written meanwhile; otherwise the edit is kept in a file and the difference is shown. " +
				"--resume merges what others have written since, and never replaces a value that it has not shown. " +
				"A compressed value is unpacked and packed again. On a terminal, one-line JSON is indented, and stored compact again. " +
				"Emptying the value, or making its JSON invalid, is the risk bad-value.",
			Flags: []command.Flag{
				{Long: "resume", Takes: command.Value{Name: "FILE", Kind: command.File}, Help: "start from an edit that was kept"},
				{Long: "indent", Help: "indent one-line JSON away from a terminal too"},
				{Long: "no-indent", Help: "edit one-line JSON as it is, and store the spacing that you save"},
			},
			Args: []command.Arg{command.PathArg},
		},
		Plan:    planEdit,
		OnePath: true, NoTxn: true,
	})
}

// editing is one value on its way through an editor.
type editing struct {
	call    *command.Call
	path    string
	stat    znode.Stat
	packing value.Packing
	// original is the node's text as it was read at the start.
	original []byte
	// file is what the editor opens. It is empty until it has been made.
	file string
	// replacesTheirs means that a resumed edit undoes a change which a conflict has shown.
	replacesTheirs bool
}

func planEdit(ctx context.Context, w *treeWork) (*write, error) {
	call := w.call
	e := editing{call: call, path: call.Path(0)}
	if err := e.read(ctx); err != nil {
		return nil, err
	}
	var err error
	if call.Has("resume") {
		err = e.resume(ctx, call.Text("resume"))
	} else {
		err = e.createFile(e.forEditor(e.original), e.original)
	}
	if err != nil {
		return nil, err
	}
	editorErr := e.runEditor(ctx)
	saved, err := readEdit(context.WithoutCancel(ctx), e.file) // an interrupted edit is kept too
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, e.kept(command.WithHint(err, "Nothing was written."))
	}
	edited := e.forStoring(e.original, saved)
	if err != nil || bytes.Equal(edited, e.original) {
		if err = cmp.Or(editorErr, err); err == nil {
			call.Out.InfoToStderr(output.Faint, "Nothing was changed.")
		}
		return nil, cmp.Or(err, e.removeFile())
	}
	if editorErr != nil {
		return nil, e.kept(editorErr)
	}
	planned, err := e.planWrite(ctx, w.changes(), edited)
	if err != nil {
		return nil, e.kept(nothingWritten(ctx, err))
	}
	return planned, nil
}

func (e *editing) removeFile() error { return os.RemoveAll(filepath.Dir(e.file)) }

func (e *editing) read(ctx context.Context) error {
	node, err := e.call.Session().Read(ctx, znode.ReadData, e.path)
	if err != nil {
		return err
	}
	e.stat = node.Stat
	decoded := value.Decode(node.Data)
	e.original, e.packing = decoded.Plain, decoded.Packing
	err = decoded.Err
	if e.original == nil {
		e.original = []byte{} // a null value is edited as an empty one
	}
	if err == nil && !isEditable(e.original) {
		err = errors.New("the value is binary")
	}
	if err != nil {
		return command.WithHint(fmt.Errorf("cannot edit %s: %w", e.path, err),
			"set --file stores exact bytes. To get them: get --raw "+quoteForHint(e.path))
	}
	return nil
}

func isEditable(text []byte) bool { return value.IsText(text) && bytes.IndexByte(text, 0) < 0 }

// checkEncoding refuses what an editor has saved in another encoding than the value's, which is UTF-8.
func (e *editing) checkEncoding(text []byte) error {
	var cause string
	switch {
	case bytes.HasPrefix(text, []byte("\xff\xfe")), bytes.HasPrefix(text, []byte("\xfe\xff")):
		cause = "is UTF-16"
	case bytes.IndexByte(text, 0) >= 0:
		cause = "has a NUL byte, as UTF-16 and binary files do"
	case !utf8.Valid(text):
		cause = "is not UTF-8"
	default:
		return nil
	}
	return command.WithHint(command.Refuse("NotUTF8", e.path, "The saved file "+cause+"; save it as UTF-8."), "Nothing was written.")
}

// readEdit refuses a text that could not be unpacked again.
func readEdit(ctx context.Context, name string) ([]byte, error) {
	file, err := localfile.Open(ctx, name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := bounded.ReadAll(file, value.MaxUnpacked)
	if errors.Is(err, bounded.ErrTooLarge) {
		return nil, fmt.Errorf("cannot use %s: %w", name, value.ErrTooLarge)
	}
	return text, err
}

func (e *editing) runEditor(ctx context.Context) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	editor, name := child.Editor(ctx, e.file)
	editor.Stdout, editor.Stderr = e.call.Stdout, e.call.Stderr
	if e.call.ChildStdin != nil {
		editor.Stdin = e.call.ChildStdin
	}

	signals, restore := e.call.Host.DivertSignals()
	defer restore()
	crash.Go(func() {
		for {
			select {
			case <-ctx.Done():
				return
			case received := <-signals:
				// The keyboard's signals are the editor's: Emacs, for one, has them for Ctrl-G.
				if received != syscall.SIGINT && received != syscall.SIGQUIT {
					stop(fmt.Errorf("zksh was sent a signal (%v)", received))
				}
			}
		}
	})
	if err := cmp.Or(e.call.Terminal.Lend(editor.Run), context.Cause(ctx)); err != nil {
		return fmt.Errorf("the editor %s failed, so nothing was written: %w", name, cmp.Or(context.Cause(ctx), err))
	}
	return nil
}

// undoEditorHabits removes what editors add unasked: a byte order mark, carriage returns and a final newline.
func undoEditorHabits(original, edited []byte) []byte {
	if mark := []byte("\ufeff"); !bytes.HasPrefix(original, mark) {
		edited = bytes.TrimPrefix(edited, mark)
	}
	if !bytes.Contains(original, []byte("\r")) {
		edited = bytes.ReplaceAll(edited, []byte("\r\n"), []byte("\n"))
	}
	if bytes.HasSuffix(edited, []byte("\n")) && !bytes.HasSuffix(original, []byte("\n")) {
		edited = edited[:len(edited)-1]
		if !bytes.HasSuffix(original, []byte("\r")) {
			edited = bytes.TrimSuffix(edited, []byte("\r"))
		}
	}
	return append([]byte{}, edited...) // empty, never null
}

// indents is for people. A script's editor may be sed, with a pattern for the text as it is stored.
func (e *editing) indents() bool {
	return e.call.Has("indent") || !e.call.Has("no-indent") && !e.call.ZkCli && (e.call.HasPrompt() || e.call.Out.Stdout.Terminal)
}

// forEditor returns a value as the editor gets it.
func (e *editing) forEditor(text []byte) []byte {
	if e.indents() {
		text, _ = value.Indent(text)
	}
	return text
}

// forStoring returns what an editor has saved in the form of the value that it started from.
func (e *editing) forStoring(original, saved []byte) []byte {
	edited := undoEditorHabits(original, saved)
	if _, indented := value.Indent(original); indented && e.indents() {
		return value.Unindent(original, edited)
	}
	return edited
}

func (e *editing) planWrite(ctx context.Context, job change.Job, edited []byte) (*write, error) {
	if err := e.checkEncoding(edited); err != nil {
		return nil, err
	}
	current, err := e.readUnchanged(ctx, edited)
	if err != nil {
		return nil, err
	}
	step := change.Step{Step: znode.SetStep(e.path, e.packing.Pack(edited), e.stat.Version), Before: &current}
	list := &change.List{Job: job, Steps: []change.Step{step}}
	list.Instead = func(ctx context.Context, _ change.Step, refusal error) (change.Step, error) {
		var conflict error
		if errors.Is(refusal, znode.BadVersion) {
			_, conflict = e.readUnchanged(ctx, edited)
		}
		return change.Step{}, cmp.Or(conflict, refusal)
	}
	planned := &write{Plan: list, values: fileValues}
	if e.replacesTheirs {
		const caution = "This edit replaces their value, which the conflict showed."
		planned.cautions = []string{caution}
		planned.question = func(string, *change.Review) string { return "Replace it?" }
		if !e.call.Asks() {
			e.call.Out.WarnToStderr(caution)
		}
	}
	planned.explain = func(err error, _ change.Outcome) error { return e.kept(err) }
	planned.preview = func(planSummary) error {
		e.call.Out.InfoToStderr(output.Normal, e.keptHint())
		return nil
	}
	planned.report = func(planSummary) error {
		if err := e.reportWrite(list.Done[0].Result.Stat); err != nil {
			return e.kept(err)
		}
		return e.removeFile()
	}
	return planned, nil
}

// readUnchanged reads the node again, and shows a conflict if somebody has written to it.
// A version alone would not show that it has been deleted and made again.
func (e *editing) readUnchanged(ctx context.Context, edited []byte) (znode.Node, error) {
	current, err := e.call.Session().Read(ctx, znode.ReadData, e.path)
	if err == nil && current.Stat.Mzxid != e.stat.Mzxid {
		err = e.conflict(e.original, value.Decode(current.Data).Plain, edited)
	}
	return current, err
}

func (e *editing) reportWrite(stat znode.Stat) error {
	// ZooKeeper can make a write depend on the version only, so this can be noticed but not prevented.
	if stat.Czxid != e.stat.Czxid {
		return command.Refuse("Recreated", e.path,
			"The edit was written, but somebody had just deleted "+e.path+" and made it again. Their value is lost.")
	}
	if e.packing.Rest != "" {
		e.call.Out.WarnToStderr(fmt.Sprintf("The %s value keeps the %s. If that is a size or a checksum, it is now out of date.", e.packing, e.packing.DescribeRest()))
	}
	return e.call.Out.SummaryToStderr(editSummary{e.path, stat.Version})
}

type editSummary struct {
	Path    string `json:"path"`
	Version int32  `json:"version"`
}

func (s editSummary) Render(page *output.Page) {
	page.Linef("Wrote version %d of %s", s.Version, s.Path)
}
