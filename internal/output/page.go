// Package output turns records into text for a pipe, text for a terminal, or JSON.
package output

import (
	"bytes"
	"fmt"
	"strings"
	"time"

	"github.com/fatih/color"

	"zksh/internal/value"
)

// Record is a result. Render writes its text; its JSON is what encoding/json makes of it.
type Record interface {
	Render(*Page)
}

// Style is how text is coloured on a terminal that has colour.
type Style int

const (
	Normal Style = iota
	Faint
	Strong
	Good
	Caution
	Bad
	Accent
	Grey
)

var attributes = [...][]color.Attribute{
	Faint: {color.Faint}, Strong: {color.Bold}, Good: {color.FgGreen},
	Caution: {color.FgYellow}, Bad: {color.FgRed}, Accent: {color.FgCyan},
	// The middle grey of the 256 colours shows on dark and light, also where a terminal has no faint text.
	Grey: {38, 5, 244},
}

// Paint colours text that is already safe to show.
func (s Style) Paint(text string) string {
	if s == Normal || text == "" {
		return text
	}
	paint := color.New(attributes[s]...)
	paint.EnableColor()
	return paint.Sprint(text)
}

// Page is the text of a record. On a terminal, everything put on it is escaped.
type Page struct {
	// Terminal selects the readable form. Otherwise the form is zkCli's, for programs.
	Terminal bool
	// Width is the terminal's, in cells.
	Width int

	isCommand func(string) bool
	escape    bool
	color     bool
	now       time.Time
	text      bytes.Buffer
	// spans is the same text with its styles. It is kept only for a Stream that has a Copy.
	spans     []Span
	keepSpans bool
}

// add takes text that is ready to be shown.
func (p *Page) add(style Style, text string) {
	if p.keepSpans {
		p.spans = append(p.spans, Span{Style: style, Text: text})
	}
	if p.color {
		text = style.Paint(text)
	}
	p.text.WriteString(text)
}

// lines returns the kept spans, row by row.
func (p *Page) lines() []Line {
	var lines []Line
	var open Line
	for _, span := range p.spans {
		for part := range strings.Lines(span.Text) {
			text, ended := strings.CutSuffix(part, "\n")
			open = append(open, span.withText(text))
			if ended {
				lines = append(lines, open.WithoutTabs())
				open = nil
			}
		}
	}
	if open != nil {
		lines = append(lines, open.WithoutTabs())
	}
	return lines
}

// Age spells how long ago something happened in the tree that is being read.
func (p *Page) Age(since Time) string {
	if p.now.IsZero() {
		return Age(time.Since(since.Time))
	}
	return Age(p.now.Sub(since.Time))
}

// Put adds text to the current line.
func (p *Page) Put(style Style, text string) *Page {
	switch {
	case p.Terminal:
		text = value.Escape(text)
	case p.escape:
		text = value.EscapeBlock(text) // a pipe's tables have tabs
	}
	p.add(style, text)
	return p
}

// End ends the current line.
func (p *Page) End() { p.add(Normal, "\n") }

// Line adds plain text and ends the line.
func (p *Page) Line(text string) { p.Put(Normal, text).End() }

// Linef is Line with formatting.
func (p *Page) Linef(format string, operands ...any) { p.Line(fmt.Sprintf(format, operands...)) }

// Bytes adds data exactly as it is. A terminal gets it escaped, but for newlines and tabs.
func (p *Page) Bytes(data []byte) *Page {
	if p.escape {
		p.add(Normal, value.EscapeBlock(string(data)))
	} else {
		p.text.Write(data)
	}
	return p
}

// Block adds text of any number of lines, and ends the last if it is open.
func (p *Page) Block(text string) {
	p.Bytes([]byte(strings.TrimSuffix(text, "\n"))).End()
}
