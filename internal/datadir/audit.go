package datadir

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"

	"zksh/internal/lazy"
)

const maxAuditLine = 4 << 20

var (
	// auditEntry recognizes any line of an audit log.
	auditEntry = lazy.Regexp(`\toperation=\w+\t(?:[^\n]*\t)?result=`)
	// auditStart finds the server's message in whatever layout surrounds it, and auditWrite reads that of a write that succeeded.
	auditStart = lazy.Regexp(`session=0x[0-9a-f]+\t`)
	auditWrite = lazy.Regexp(`^session=0x([0-9a-f]+)\t(?:user=([^\t]*)\t)?ip=([^\t]*)\toperation=(\w+)\tznode=([^\t]*)\t(?:znode_type=\w+\t)?(?:acl=[^\t]*\t)?result=success`)
	auditOps   = map[string]Op{"create": Create, "setData": Set, "delete": Delete, "setAcl": SetACL, "reconfig": Reconfig}
)

// audit is what audit logs say of the writes. Their lines have no zxid, and their order is known only within one file.
type audit struct {
	files   []*auditFile
	authors map[auditKey][]author
	// sessions holds the distinct authors of each session.
	sessions map[int64][]author
}

// auditFile is an audit log that may grow, or be rotated.
type auditFile struct {
	dataFile
	// read is the number of bytes that were read, and writes the number of lines that were of use.
	read   int64
	writes int
}

type auditKey struct {
	session int64
	op      Op
	path    string
}

type author struct{ client, user string }

func newAudit() *audit {
	return &audit{authors: map[auditKey][]author{}, sessions: map[int64][]author{}}
}

// HasAuditLog reports whether one is open.
func (f *Files) HasAuditLog() bool { return len(f.audit.files) > 0 }

// UselessAuditLogs names the audit logs in which no line tells of a write.
func (f *Files) UselessAuditLogs() (paths []string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, file := range f.audit.files {
		if file.writes == 0 {
			paths = append(paths, file.path)
		}
	}
	return paths
}

func (a *audit) add(path string, info fs.FileInfo) {
	if !slices.ContainsFunc(a.files, func(known *auditFile) bool { return os.SameFile(known.info, info) }) {
		a.files = append(a.files, &auditFile{dataFile: dataFile{path: path, info: info}})
	}
}

// sources counts the files that have lines of use.
func (a *audit) sources() (count int) {
	for _, file := range a.files {
		if file.writes > 0 {
			count++
		}
	}
	return count
}

// update reads the lines that are new.
func (a *audit) update(ctx context.Context) error {
	for _, file := range a.files {
		err := a.readNew(ctx, file)
		if err != nil && !errors.Is(err, errPurged) { // it is gone for a moment as it is rotated
			return err
		}
	}
	return nil
}

func (a *audit) readNew(ctx context.Context, file *auditFile) error {
	before := file.info
	if err := file.stat(); err != nil {
		return err
	}
	size := file.info.Size()
	if !os.SameFile(before, file.info) || size < file.read {
		file.read = 0
	}
	if size == file.read {
		return nil
	}
	packed := packingOf(file) != ""
	var source io.Reader = io.NewSectionReader(file, file.read, size-file.read)
	if packed {
		source = unpack(file, size)
	}
	lines := bufio.NewScanner(source)
	lines.Buffer(nil, maxAuditLine)
	lines.Split(scanWithLineEnd)
	for lines.Scan() && ctx.Err() == nil {
		line := lines.Bytes()
		if a.addLine(string(line)) {
			file.writes++
		} else if !bytes.HasSuffix(line, []byte("\n")) {
			break // the server may not have finished it
		}
		file.read += int64(len(line))
	}
	if err := lines.Err(); err != nil {
		return fmt.Errorf("%s, offset %d: %w", file.path, file.read, err)
	}
	if packed {
		file.read = size
	}
	return context.Cause(ctx)
}

func scanWithLineEnd(data []byte, atEOF bool) (int, []byte, error) {
	length, _, err := bufio.ScanLines(data, atEOF)
	if length == 0 {
		return 0, nil, err
	}
	return length, data[:length], err
}

// addLine reports whether the line tells of a write.
func (a *audit) addLine(line string) bool {
	if !strings.Contains(line, "\t") {
		line = strings.ReplaceAll(line, `\t`, "\t") // as a JSON layout writes them
	}
	start := auditStart().FindStringIndex(line)
	// A client can put tabs into a name, and so forge the fields after it.
	if start == nil || strings.Count(line, "\tresult=") != 1 {
		return false
	}
	fields := auditWrite().FindStringSubmatch(line[start[0]:])
	if fields == nil {
		return false
	}
	session, err := strconv.ParseUint(fields[1], 16, 64)
	op, isWrite := auditOps[fields[4]]
	if err != nil || !isWrite {
		return false
	}
	key := auditKey{int64(session), op, strings.Clone(fields[5])}
	who := author{client: fields[3], user: fields[2]}
	if i := slices.Index(a.sessions[key.session], who); i >= 0 {
		who = a.sessions[key.session][i] // shares its strings
	} else {
		a.sessions[key.session] = append(a.sessions[key.session], who)
	}
	a.authors[key] = append(a.authors[key], who)
	return true
}

// name gives a session its clients and users.
func (a *audit) name(s *Session) {
	for _, who := range a.sessions[s.ID] {
		s.Clients = appendNew(s.Clients, who.client)
		s.Users = appendNew(s.Users, who.user)
	}
}

func appendNew(list []string, item string) []string {
	if item == "" || slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}

// auditMatch pairs changes with lines that have the same session, operation and path.
type auditMatch struct {
	*audit
	// logged counts the changes with each key in the transaction logs, and seen those that were paired so far.
	logged, seen map[auditKey]int
	// next is the first zxid that is not counted yet.
	next Zxid
}

// update takes in the new lines and the new records.
func (m *auditMatch) update(ctx context.Context, t *timeline) error {
	if err := m.audit.update(ctx); err != nil {
		return err
	}
	// The line of a new record may still come. Old records without a line are many, and are not counted.
	following := m.next > 0
	err := t.runs.each(ctx, m.next, endOfTime, func(r *record) bool {
		for _, st := range r.steps {
			key := auditKey{r.session, st.op, string(st.path)}
			if r.kind != typeCloseSession && (following || m.authors[key] != nil) {
				m.logged[key]++
			}
		}
		m.next = r.zxid + 1
		return true
	})
	m.next = max(m.next, 1)
	return err
}

// attribute sets a change's client and user where they are certain. It must see each key's changes in order.
func (m *auditMatch) attribute(change *Change) {
	if change.Cause != "" {
		return
	}
	key := auditKey{change.Session, change.Op, change.Path}
	lines := m.authors[key]
	index := m.seen[key]
	if m.logged[key] > 0 {
		m.seen[key]++
	}
	switch {
	case index >= len(lines) || len(lines) < m.logged[key]:
		// This change may have no line. A session can gain identities, but it belongs to one client.
		change.Client = unanimous(m.sessions[key.session]).client
	case len(lines) == m.logged[key] && m.sources() == 1:
		change.Client, change.User = lines[index].client, lines[index].user
	default:
		who := unanimous(lines)
		change.Client, change.User = who.client, who.user
	}
}

// unanimous returns the fields on which all the authors agree.
func unanimous(authors []author) (agreed author) {
	for i, who := range authors {
		if i == 0 {
			agreed = who
		}
		if who.client != agreed.client {
			agreed.client = ""
		}
		if who.user != agreed.user {
			agreed.user = ""
		}
	}
	return agreed
}
