package await

import (
	"sync"
	"testing"
)

func TestIdleSeesTheWorkOfEarlierTasksWhileOthersStart(t *testing.T) {
	var tasks Counter
	var users sync.WaitGroup
	for range 8 {
		users.Go(func() {
			for range 500 {
				finished, done := false, tasks.Start()
				go func() {
					finished = true
					done()
				}()
				<-tasks.Idle()
				if !finished {
					t.Error("it was idle before the task had finished")
				}
			}
		})
	}
	users.Wait()
}
