package change

import (
	"bytes"
	"context"
	"errors"

	"zksh/internal/value"
	"zksh/internal/znode"
)

// Spoiling says how a new value would spoil an old one, as the end of a sentence, or is "". A new node's old value is nil.
type Spoiling func(old, new []byte) string

// FindBadValue returns the risk BadValue for the values that a plan spoils, or nil.
func (j Job) FindBadValue(ctx context.Context, plan Plan, spoils Spoiling) (*Risk, error) {
	var risk *Risk
	judge := func(action Action, old []byte) {
		if how := spoils(old, action.After.Value); how != "" {
			risk = risk.add(Risk{Name: BadValue, Path: action.Path, Reason: "The new value of " + action.Path + " " + how + "."})
		}
	}
	var unread []Action
	unreadBytes := 0
	readAndJudge := func() error {
		readAt := func(i int) znode.Read { return znode.Read{Kind: znode.ReadData, Path: unread[i].Path} }
		err := j.ReadPaths(ctx, len(unread), readAt, func(i int, old znode.Node, err error) error {
			if !errors.Is(err, znode.NoNode) {
				judge(unread[i], old.Data)
			}
			return unlessUnseen(err)
		})
		unread, unreadBytes = nil, 0
		return err
	}
	err := Outline(plan).Actions(ctx, func(action Action) error {
		switch {
		case !action.WritesValue():
		case action.Verb == Create:
			judge(action, nil)
		case action.Before != nil:
			judge(action, action.Before.Data)
		default:
			unread = append(unread, action)
			unreadBytes += len(action.After.Value)
		}
		const mostHeld, mostHeldBytes = 10_000, 64 << 20
		if len(unread) == mostHeld || unreadBytes > mostHeldBytes {
			return readAndJudge()
		}
		return nil
	})
	if err == nil {
		err = readAndJudge()
	}
	return risk, err
}

// SpoiltByFile is the Spoiling for a value from a file, a folder or stdin, which nobody may have looked at.
func SpoiltByFile(old, new []byte) string {
	if len(old) > 0 && len(new) == 0 {
		return "is empty"
	}
	if hasConflictMarkers(new) && !hasConflictMarkers(old) {
		return "has the markers of a merge conflict"
	}
	if how := BreaksJSON(old, new); how != "" {
		return how
	}
	if len(old) > 0 && !bytes.Equal(old, new) && bytes.Equal(withoutLineEnds(old), withoutLineEnds(new)) {
		return "differs only in its line ends"
	}
	return ""
}

// SpoiltInExport is the Spoiling for a value in an export, which somebody may have edited. A restore may well empty a value.
func SpoiltInExport(old, new []byte) string {
	if len(new) == 0 {
		return ""
	}
	return BreaksJSON(old, new)
}

// BreaksJSON is the Spoiling for a typed value. It looks inside compressed values too.
func BreaksJSON(old, new []byte) string {
	if len(old) == 0 || !value.IsJSON(value.Decode(old).Plain) {
		return ""
	}
	if problem := value.SyntaxProblem(value.Decode(new).Plain); problem != "" {
		return "is no longer valid JSON: " + problem
	}
	return ""
}

func hasConflictMarkers(text []byte) bool {
	hasLine := func(start string) bool {
		return bytes.HasPrefix(text, []byte(start)) || bytes.Contains(text, []byte("\n"+start))
	}
	return hasLine("<<<<<<< ") && hasLine(">>>>>>> ")
}

// withoutLineEnds takes out what differs between systems and editors: carriage returns, and a final newline.
func withoutLineEnds(text []byte) []byte {
	return bytes.TrimSuffix(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), []byte("\n"))
}
