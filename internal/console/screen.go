package console

import (
	"bytes"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/charmbracelet/x/ansi"

	"zksh/internal/crash"
	"zksh/internal/output"
)

const (
	// batchInterval is the least time between two paints for output.
	batchInterval = 16 * time.Millisecond
	// batchBytes of output are painted without waiting for the interval.
	batchBytes = 64 << 10
	// maxHeldBytes of output may wait while the terminal is lent. Past that the oldest is dropped:
	// the program that has the terminal may be waiting for the writer, as in "ls -R / | wc -l".
	maxHeldBytes = 8 << 20
	// unfinishedLineWait is how long the end of a line may take to be written
	// before the prompt area is put below what there is of it.
	unfinishedLineWait = 100 * time.Millisecond

	pasteModeOn  = "\x1b[?2004h"
	pasteModeOff = "\x1b[?2004l"
	clearWindow  = "\x1b[H\x1b[2J"
	// eraseBelow steps right first: tmux copies the screen into its scrollback
	// on an erase from the home cell.
	eraseBelow = "\r\x1b[K\x1b[C\x1b[J\r"
)

// screen does all the painting. In a single write it erases the prompt area,
// prints pending output and draws the area again.
type screen struct {
	look
	out     *os.File
	plain   bool
	printed chan struct{}

	mu      sync.Mutex
	held    bool
	closed  bool
	failure error

	pending      []byte
	droppedLines int
	lastWrite    time.Time
	lastBatch    time.Time
	timerArmed   bool
	// midLine is set when the cursor stands after output; brokeLine, when the
	// screen ended that line itself, so that the output's next newline is left out.
	midLine, brokeLine bool

	prompt *frame
	status string
	// drawn is the prompt area now on the terminal, if any.
	drawn *drawing
}

// newScreen returns a screen that is held until resume.
func newScreen(options Options) *screen {
	return &screen{out: options.Out, look: look{colored: options.Color, appendOnly: options.AppendOnly}, printed: make(chan struct{}, 1), held: true}
}

func (s *screen) write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.closed:
		return s.out.Write(p)
	case s.failure != nil:
		return 0, s.failure
	case len(p) > 0:
		s.pending = append(s.pending, p...)
		s.lastWrite = time.Now()
		if s.held && len(s.pending) > maxHeldBytes {
			s.dropOldest()
		}
		s.paintSoon()
	}
	return len(p), s.failure
}

// dropOldest keeps the newest lines of the held output, up to half of the limit.
func (s *screen) dropOldest() {
	_, kept, _ := bytes.Cut(s.pending[len(s.pending)-maxHeldBytes/2:], []byte("\n"))
	dropped := s.pending[:len(s.pending)-len(kept)]
	s.droppedLines += max(bytes.Count(dropped, []byte("\n")), 1)
	s.pending = bytes.Clone(kept)
}

// stopHolding adds a line that counts what was dropped. It goes last, where it stays in view.
func (s *screen) stopHolding() {
	if s.droppedLines > 0 {
		s.endLine()
		s.pending = fmt.Appendf(s.pending, "Dropped the oldest %s: over %d MiB of output waited for the terminal.\n",
			output.Count(s.droppedLines, "line", "lines"), maxHeldBytes>>20)
	}
	s.held = false
	s.droppedLines = 0
}

func (s *screen) setStatus(line string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.plain && !s.appendOnly && line != s.status {
		s.status = line
		s.paintSoon()
	}
}

// paintSoon paints a quiet screen at once, and batches a busy one.
func (s *screen) paintSoon() {
	wait := batchInterval - time.Since(s.lastBatch)
	if wait > 0 && len(s.pending) < batchBytes {
		s.paintAfter(wait)
		return
	}
	s.paint("", false)
	s.lastBatch = time.Now()
	notify(s.printed)
}

func (s *screen) paintAfter(wait time.Duration) {
	if s.timerArmed {
		return
	}
	s.timerArmed = true
	time.AfterFunc(wait, func() {
		defer crash.Guard()
		s.mu.Lock()
		defer s.mu.Unlock()
		s.timerArmed = false
		s.paintSoon()
	})
}

// show puts a frame in the prompt area.
func (s *screen) show(f frame) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.prompt = &f
	s.paint("", false)
}

// menuColumnHeight is that of the menu on the terminal, or 0 if it has no second column.
func (s *screen) menuColumnHeight() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.drawn == nil {
		return 0
	}
	return s.drawn.columnHeight
}

// commit replaces the prompt area with a finished line, which then scrolls like output.
func (s *screen) commit(f frame) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return
	}
	s.prompt, s.status = nil, ""
	s.endLine()
	s.pending = append(s.pending, f.flat(s.look)+"\n"...)
	s.paint("", true)
}

// endPlainLine leaves the prompt where it is; echoed says that the terminal has shown an Enter.
func (s *screen) endPlainLine(echoed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.prompt = nil
	if echoed {
		s.drawn = nil
	}
	s.paint("", true)
}

// flush prints all pending output now.
func (s *screen) flush() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.pending) > 0 {
		s.paint("", true)
	}
}

func (s *screen) repaint() { s.redraw("") }
func (s *screen) clear()   { s.redraw(clearWindow) }

func (s *screen) redraw(control string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.plain {
		s.paint(control, false)
	}
}

// hold leaves the cursor at the start of an empty row, and paints nothing until resume.
func (s *screen) hold() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.leavePromptArea()
	s.held = true
}

// forgetPrompt is for when other programs have printed below the prompt area, so that it can no longer be erased.
func (s *screen) forgetPrompt() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.drawn = nil
}

// resume paints again. After a child program, the cursor may be anywhere in a row.
func (s *screen) resume(afterChild bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stopHolding()
	control := pasteModeOn
	if afterChild {
		// A row's worth of spaces wraps unless it starts in the first column.
		control += strings.Repeat(" ", windowSize(s.out).columns) + "\r\x1b[K"
	}
	s.paint(control, false)
}

func (s *screen) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stopHolding()
	s.leavePromptArea()
	s.closed = true
}

func (s *screen) leavePromptArea() {
	prompt, status := s.prompt, s.status
	s.prompt, s.status = nil, ""
	s.endLine()
	s.paint(pasteModeOff, true)
	s.prompt, s.status = prompt, status
}

// paint sends control to a terminal that understands it, just before the output.
// Unless all is set, an unfinished line of output may be left pending.
func (s *screen) paint(control string, all bool) {
	if s.held || s.closed {
		return
	}
	window := windowSize(s.out)
	area := s.drawArea(window)
	output := s.takeOutput(all || area == nil)
	areaIsShown := area != nil && s.drawn != nil && *area == *s.drawn
	if areaIsShown && len(output) == 0 && (control == "" || s.plain) {
		return
	}

	if s.appendOnly {
		// No bracketed paste: its codes would end up in the reading program's text.
		control = strings.TrimPrefix(strings.TrimPrefix(control, pasteModeOn), pasteModeOff)
	}
	// kept is the start of the batch that the terminal shows already.
	kept := ""
	if s.appendOnly && s.drawn != nil && s.drawn.growable && control == "" {
		lineEnded := bytes.HasPrefix(output, []byte(s.drawn.text))
		lineGrew := len(output) == 0 && area != nil && strings.HasPrefix(area.text, s.drawn.text)
		if lineEnded || lineGrew {
			kept = s.drawn.text
			s.drawn = nil
		}
	}

	var batch bytes.Buffer
	newline := "\r\n"
	if s.plain {
		newline = "\n"
		if s.drawn != nil {
			batch.WriteString(newline)
		}
	} else {
		if s.drawn != nil {
			batch.WriteString(moveCursor(s.drawn.rowsAboveCursor(window.columns), up) + eraseBelow)
		}
		batch.WriteString(control)
	}
	batch.Write(bytes.ReplaceAll(output, []byte("\n"), []byte(newline)))
	s.midLine = s.endsMidLine(output)
	if area != nil {
		if s.midLine {
			batch.WriteString(newline)
			s.midLine, s.brokeLine = false, true
		}
		batch.WriteString(area.text)
	}
	s.drawn = area
	batch.Next(len(kept))
	if batch.Len() > 0 {
		_, s.failure = s.out.Write(batch.Bytes())
	}
}

func (s *screen) drawArea(window size) *drawing {
	switch {
	case s.prompt != nil && s.plain:
		return &drawing{text: s.prompt.flat(s.look)}
	case s.prompt != nil:
		area := s.prompt.draw(window, s.look)
		if s.appendOnly && area.growable {
			area.text = s.prompt.flat(s.look)
		}
		return &area
	case s.status != "":
		return &drawing{text: clip(shown(output.Normal, s.status), window.columns).String() + "\r", window: window}
	}
	return nil
}

func (s *screen) takeOutput(all bool) []byte {
	end := bytes.LastIndexByte(s.pending, '\n') + 1
	unfinished := s.pending[end:]
	if all || !hasText(unfinished) || len(unfinished) >= batchBytes || time.Since(s.lastWrite) >= unfinishedLineWait {
		end = len(s.pending)
	} else {
		s.paintAfter(batchInterval)
	}
	output := s.pending[:end]
	s.pending = bytes.Clone(s.pending[end:])
	if s.brokeLine && len(output) > 0 {
		s.brokeLine = false
		return bytes.TrimPrefix(output, []byte("\n"))
	}
	return output
}

// endLine ends the last line of the output, if it is open.
func (s *screen) endLine() {
	if s.endsMidLine(s.pending) {
		s.pending = append(s.pending, '\n')
	}
}

// endsMidLine reports whether the cursor would stand after text once output is printed.
func (s *screen) endsMidLine(output []byte) bool {
	lastLine := bytes.LastIndexByte(output, '\n') + 1
	return hasText(output[lastLine:]) || lastLine == 0 && s.midLine
}

func hasText(output []byte) bool {
	return ansi.Strip(string(output)) != ""
}
