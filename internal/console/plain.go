package console

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"zksh/internal/crash"
)

// plainReader leaves echo and editing to the terminal driver.
type plainReader struct {
	console *Console
	// unread is input that no line has taken yet.
	unread []byte
}

type chunk struct {
	input []byte
	err   error
}

func (p *plainReader) readLine(ctx context.Context, req request) (string, error) {
	if req.question {
		typeahead := p.takeTypeahead()
		defer func() { p.unread = append(typeahead, p.unread...) }()
	}
	if req.secret {
		return p.readHidden(ctx, req)
	}
	return p.readEchoed(ctx, req)
}

// takeTypeahead reads what the driver holds. It returns an unfinished line only in raw mode.
func (p *plainReader) takeTypeahead() []byte {
	tty := p.console.tty
	typeahead := append(p.unread, tty.source.typeahead()...)
	p.unread = nil
	if tty.makeRaw() == nil {
		typeahead = append(typeahead, tty.source.typeahead()...)
		tty.restore()
	}
	return typeahead
}

func (p *plainReader) readEchoed(ctx context.Context, req request) (string, error) {
	limit := driverLineBytes - 1
	echoed := false
	defer func() { p.console.screen.endPlainLine(echoed) }()

	text, rest, complete := bytes.Cut(p.unread, []byte("\n"))
	// The driver does not echo again what has been read from it.
	typeahead := line{before: string(text)}
	show := func() { p.console.screen.show(frame{prefix: req.Prefix(), line: typeahead}) }
	show()
	p.unread = nil
	for !complete {
		input, err := p.await(ctx, show)
		if err != nil {
			return "", err
		}
		input, rest, complete = bytes.Cut(input, []byte("\n"))
		if len(text) <= limit {
			text = append(text, input...)
		}
		echoed = complete
	}
	p.unread = bytes.Clone(rest)
	if len(text) > limit {
		return "", fmt.Errorf("%w: plain mode takes at most %d bytes", ErrLineTooLong, limit)
	}
	return strings.TrimSuffix(string(text), "\r"), ctx.Err()
}

// readHidden does its own minimal editing, because raw mode is the portable
// way to stop the echo that still lets a read be cancelled.
func (p *plainReader) readHidden(ctx context.Context, req request) (string, error) {
	if err := p.console.tty.makeRaw(); err != nil {
		return "", fmt.Errorf("turn off the terminal's echo: %w", err)
	}
	defer p.console.screen.endPlainLine(false)
	defer p.console.tty.restore()
	p.console.screen.show(frame{prefix: req.Prefix()})

	var keys tokenizer
	var secret []byte
	for {
		input, err := p.console.tty.source.read(ctx)
		if err != nil {
			return "", err
		}
		for _, k := range keys.feed(input) {
			switch k.code {
			case keyText:
				secret = append(secret, k.text...)
			case keyTab:
				secret = append(secret, '\t')
			case keyBackspace:
				_, length := utf8.DecodeLastRune(secret)
				secret = secret[:len(secret)-length]
			case keyCutToStart:
				secret = nil
			case keyEnter:
				return string(secret), nil
			case keyInterrupt:
				p.console.keys.push(k)
				return "", ErrInterrupted
			case keyDeleteOrEOF:
				if len(secret) == 0 {
					return "", io.EOF
				}
			}
		}
	}
}

// await reads once, and calls show whenever the prefix may have changed.
func (p *plainReader) await(ctx context.Context, show func()) ([]byte, error) {
	result := make(chan chunk, 1)
	crash.Go(func() {
		input, err := p.console.tty.source.read(ctx)
		result <- chunk{input, err}
	})
	for {
		select {
		case got := <-result:
			return got.input, got.err
		case <-p.console.refreshes:
			show()
		case <-p.console.screen.printed:
			show()
		}
	}
}
