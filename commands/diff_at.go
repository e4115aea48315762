package commands

import (
	"context"
	"errors"

	"zksh/internal/command"
	"zksh/internal/datadir"
	"zksh/internal/image"
	"zksh/internal/tree"
	"zksh/internal/znode"
)

// pastJob reads at the moment that --at names. The shell's own moment stays.
func (w *treeWork) pastJob(ctx context.Context) (tree.Job, datadir.Moment, error) {
	past := w.call.DataFiles().NewReader()
	job := w.Job
	job.Reader = past
	moment, err := command.MoveTo(ctx, past, w.call.Text("at"))
	return job, moment, err
}

// pastSide is the old side of diff --at. A subtree that did not exist yet is empty.
func (w *treeWork) pastSide(ctx context.Context, scope tree.Scope) (_ *image.Image, label string, _ error) {
	job, moment, err := w.pastJob(ctx)
	if err != nil {
		return nil, "", err
	}
	command.WarnOfMoment(w.call.Out, moment)
	img, err := image.Load(ctx, job, scope)
	if errors.Is(err, znode.NoNode) {
		img, err = &image.Image{Root: scope.Root, HasACLs: true}, nil
	}
	return img, scope.Root + " at " + moment.Zxid.String(), err
}

// visitAllAsRemoved is diff --at for a subtree that has been deleted since.
func (w *treeWork) visitAllAsRemoved(ctx context.Context, scope tree.Scope, visit func(image.Difference) error) error {
	job, _, err := w.pastJob(ctx)
	if err == nil {
		_, err = image.Compare(ctx, job, &image.Image{Root: scope.Root, HasACLs: true}, scope, func(d image.Difference) error {
			return visit(image.Difference{Old: d.New})
		})
	}
	return err
}
