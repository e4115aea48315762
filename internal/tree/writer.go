package tree

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"zksh/internal/crash"
	"zksh/internal/session"
)

const (
	// BatchSteps is the usual number of writes in one transaction.
	BatchSteps = 1000
	// BatchBytes bounds a transaction of several writes. It is half of the default jute.maxbuffer,
	// because the record that the servers pass among themselves is larger than the request.
	BatchBytes = 512 << 10

	batchesInFlight = 4
	// piecesPerRetry is how finely a refused batch is split to find the steps at fault.
	piecesPerRetry = 32
	aclsInFlight   = 512
)

// writer carries out steps in order, as transactions of which several are in flight.
type writer struct {
	Job
	ctx, sending context.Context
	release      func()
	pacer        pacer

	batchSteps int
	// refused, if set, hears of each step that the server refuses, and the rest go on.
	// Otherwise the first refusal ends the work.
	refused func(session.Step, error)
	// landed hears of the steps that have been carried out.
	landed func([]session.Step)

	batch      []session.Step
	batchBytes int
	inFlight   []flight
}

type flight struct {
	steps []session.Step
	wait  func() error
}

// newWriter returns a writer whose finish must be called.
func (j Job) newWriter(ctx context.Context, batchSteps int, landed func([]session.Step)) *writer {
	sending, release := outlast(ctx)
	return &writer{
		Job: j, ctx: ctx, sending: sending, release: release,
		pacer: pacer{rate: j.Rate}, batchSteps: j.burst(batchSteps), landed: landed,
	}
}

func (j Job) sizeOf(step session.Step) int {
	return step.Size() + len(j.Session.Config().Address.Chroot)
}

func (w *writer) add(step session.Step) error {
	size := w.sizeOf(step)
	if len(w.batch) == w.batchSteps || w.batchBytes+size > BatchBytes {
		if err := w.sendBatch(); err != nil {
			return err
		}
	}
	w.batch = append(w.batch, step)
	w.batchBytes += size
	return nil
}

// finish sends what is left, unless the caller has failed, and waits for every answer.
func (w *writer) finish(failure error) error {
	defer w.release()
	if failure == nil {
		failure = w.sendBatch()
	}
	return w.settle(0, failure)
}

func (w *writer) sendBatch() error {
	if len(w.batch) == 0 {
		return nil
	}
	if err := w.settle(batchesInFlight-1, nil); err != nil {
		return err
	}
	batch := w.batch
	w.batch, w.batchBytes = make([]session.Step, 0, len(batch)), 0
	return w.send(batch)
}

func (w *writer) send(steps []session.Step) error {
	if err := w.pacer.admit(w.ctx, len(steps)); err != nil {
		return err
	}
	w.inFlight = append(w.inFlight, flight{steps, w.Session.StartMulti(w.sending, steps)})
	return nil
}

// settle waits until no more than keep transactions are in flight. After a refusal it waits for
// them all, since the later ones may have failed for want of that one, and repeats the refused in pieces.
func (w *writer) settle(keep int, failure error) error {
	for len(w.inFlight) > keep {
		var again [][]session.Step
		for len(w.inFlight) > keep {
			oldest := w.inFlight[0]
			w.inFlight = slices.Delete(w.inFlight, 0, 1)
			err := oldest.wait()
			refusal, isRefusal := errors.AsType[*session.StepError](err)
			switch {
			case err == nil:
				w.landed(oldest.steps)
			case !isRefusal || w.refused == nil:
				failure, keep = weightier(failure, err), 0
			case len(oldest.steps) == 1 && len(again) == 0:
				w.refused(oldest.steps[0], refusal.Err)
			default:
				again, keep = append(again, oldest.steps), 0
			}
		}
		for _, steps := range again {
			for piece := range slices.Chunk(steps, (len(steps)+piecesPerRetry-1)/piecesPerRetry) {
				if failure == nil {
					failure = w.send(piece)
				}
			}
		}
	}
	return failure
}

// weightier picks the error to report: the first, unless only the second says that an outcome is unknown.
func weightier(first, second error) error {
	if session.Uncertain(second) && !session.Uncertain(first) {
		return second
	}
	return cmp.Or(first, second)
}

// aclChange is one setACL, which a transaction cannot hold.
type aclChange struct {
	path    string
	acl     []session.ACL
	version int32
}

// setACLs makes the changes, many at a time and in no fixed order. outcome hears how each went;
// an error from it stops the work, once those under way have been heard of too.
func (j Job) setACLs(ctx context.Context, pacer *pacer, changes []aclChange, outcome func(aclChange, error) error) error {
	sending, release := outlast(ctx)
	defer release()
	for burst := range slices.Chunk(changes, j.burst(aclsInFlight)) {
		failure := pacer.admit(ctx, len(burst))
		if failure != nil {
			return failure
		}
		errs := make([]error, len(burst))
		var calls sync.WaitGroup
		for i, change := range burst {
			calls.Go(func() {
				defer crash.Guard()
				_, errs[i] = j.Session.SetACL(sending, change.path, change.acl, change.version)
			})
		}
		calls.Wait()
		for i, change := range burst {
			failure = weightier(failure, outcome(change, errs[i]))
		}
		if failure != nil {
			return failure
		}
	}
	return nil
}
