package screen

import (
	"context"
	"fmt"

	"zksh/internal/acl"
	"zksh/internal/await"
	"zksh/internal/datadir"
	"zksh/internal/output"
	"zksh/internal/znode"
)

// nodeHistory is what a server's data files hold about one node.
type nodeHistory struct {
	*datadir.History
	err error
}

func (d *details) updateHistory(s *source, files *datadir.Reader) {
	d.history.update(s, d.path, func(ctx context.Context, path string) (history nodeHistory) {
		// It scans the logs, and the selection may only be passing.
		if await.Sleep(ctx, settleDelay) == nil {
			history.History, history.err = files.History(ctx, path)
		}
		return history
	})
	if !d.history.ready {
		return
	}
	d.pastChange.update(s, d.history.result, func(ctx context.Context, h nodeHistory) *nodeChange { return h.readLastChange(ctx, files) })
	if step := d.pendingStep; step != nil {
		d.pendingStep = nil
		step()
	}
}

// readLastChange reads the node's last change up to the files' moment. It returns nil if there is nothing to say.
func (h nodeHistory) readLastChange(ctx context.Context, files *datadir.Reader) *nodeChange {
	if h.History == nil || h.err != nil {
		return nil
	}
	moment, _ := files.Moment()
	applied := h.Applied(moment.Zxid)
	if gap := h.GapSince(moment.Zxid); gap != nil && !h.explainsNode(ctx, files, applied) {
		return &nodeChange{summary: "not known", notes: []line{text(output.Caution, gap.Message)}}
	}
	if applied == 0 {
		return nil
	}
	c, err := h.Change(ctx, applied-1)
	change := &nodeChange{at: c.Time, summary: fmt.Sprintf("%d of %d", applied, h.Len())}
	if err != nil {
		change.notes = []line{text(output.Bad, err.Error())}
		return change
	}
	change.notes = []line{text(output.Faint, fmt.Sprintf("%v at %v by %v", c.Op, c.Zxid, output.Hex(c.Session)))}
	if c.Unconfirmed || moment.Tail && c.Zxid == moment.Zxid {
		change.notes = append(change.notes, text(output.Caution, "It may not have committed."))
	}
	for _, gap := range h.Range.Gaps {
		change.notes = append(change.notes, text(output.Caution, gap.Message))
	}
	if c.Op == datadir.SetACL {
		if c.OldACL != nil {
			change.notes = append(change.notes, text(output.Bad, "- "+acl.Format(c.OldACL)))
		}
		change.notes = append(change.notes, text(output.Good, "+ "+acl.Format(c.ACL)))
	}
	if c.HasOld {
		change.before = &content{Node: znode.Node{Data: c.Old}}
	}
	if c.Op.HasData() {
		change.after = &content{Node: znode.Node{Data: c.Data}}
	}
	return change
}

// explainsNode reports whether the last of so many changes wrote the value that the node has now.
func (h nodeHistory) explainsNode(ctx context.Context, files *datadir.Reader, applied int) bool {
	node, err := files.Read(ctx, znode.ReadStat, h.Path)
	return err == nil && applied > 0 && datadir.Zxid(node.Stat.Mzxid) == h.Zxid(applied-1)
}

// stepHistory moves the files to just after the selected node's next change, or to just before its last.
func (b *browser) stepHistory(forward bool) {
	files := b.frame.call.DataFiles()
	if files == nil {
		b.frame.say(output.Caution, "Only a server's data files hold a history. open reads them.")
		return
	}
	if b.frame.running != nil {
		return
	}
	if !b.details.history.ready {
		b.details.pendingStep = func() { b.stepHistory(forward) }
		return
	}
	history := b.details.history.result
	if history.err != nil {
		b.frame.sayError(history.err)
		return
	}
	moment, _ := files.Moment()
	target, gap := history.step(moment.Zxid, forward)
	switch {
	case target != "":
		b.frame.run([]string{"at", target}, func(error) {
			b.source.stop()
			b.source = newSource(b.frame, b.tree)
			b.details.forgetMoment()
		})
	case gap != nil:
		b.frame.say(output.Caution, "The logs show no further change, but they have a gap: "+gap.Message)
	case forward:
		b.frame.say(output.Faint, "The logs hold no later change to this node.")
	default:
		b.frame.say(output.Faint, "The logs hold no earlier change to this node.")
	}
}

// step returns the next moment in one direction. If there is none, it returns any gap that may hide one.
func (h nodeHistory) step(from datadir.Zxid, forward bool) (target string, gap *datadir.Problem) {
	switch applied := h.Applied(from); {
	case forward && applied < h.Len():
		return h.Zxid(applied).String(), nil
	case forward:
		return "", h.GapBetween(from, h.Range.Last)
	case applied > 0:
		return h.Zxid(applied-1).String() + "^", nil
	}
	return "", h.GapSince(from)
}
