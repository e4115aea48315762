// Package treetest gives the tests of tree, image and change a job to work with.
package treetest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"zksh/internal/acl"
	"zksh/internal/session"
	"zksh/internal/testkit/zktest"
	"zksh/internal/tree"
	"zksh/internal/znode"
)

const (
	OpGetData   = 4
	OpSetACL    = 7
	OpChildren  = 8
	OpMulti     = 14
	OpMultiRead = 22
)

// Fixture is a job in a chroot of the test's own, through a proxy.
type Fixture struct {
	tree.Job
	T        *testing.T
	Chroot   string
	Proxy    *zktest.Proxy
	Problems []error
	Warnings []string
}

func NewFixture(t *testing.T, secrets ...string) *Fixture {
	return FixtureAt(t, zktest.Root(t), secrets...)
}

// FixtureAt logs in with each user:password.
func FixtureAt(t *testing.T, chroot string, secrets ...string) *Fixture {
	f := &Fixture{T: t, Chroot: chroot, Proxy: zktest.NewProxy(t, zktest.Server(t))}
	address, err := session.ParseAddress(f.Proxy.Addr() + chroot)
	Check(t, err)
	config := session.Config{Address: address, ConnectTimeout: session.DefaultTimeout}
	for _, secret := range secrets {
		config.Credentials = append(config.Credentials, session.Credential{Scheme: "digest", Secret: secret})
	}
	f.Job = tree.Job{Session: session.Open(config), Progress: func(string, int) {}}
	f.Reader = f.Session
	f.Problem = func(err error) { f.Problems = append(f.Problems, err) }
	f.Warn = func(message string) { f.Warnings = append(f.Warnings, message) }
	t.Cleanup(func() { f.Session.Close() })
	return f
}

// Other is a second client of the same tree.
func (f *Fixture) Other(secrets ...string) *Fixture { return FixtureAt(f.T, f.Chroot, secrets...) }

func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func Want[T comparable](t testing.TB, what string, got, wanted T) {
	t.Helper()
	if got != wanted {
		t.Errorf("%s: got %.2000v, want %.2000v", what, fmt.Sprint(got), fmt.Sprint(wanted))
	}
}

func WantError(t testing.TB, err, wanted error) {
	t.Helper()
	if !errors.Is(err, wanted) {
		t.Fatalf("got the error %v, want %v", err, wanted)
	}
}

// WantProblems takes the problems so far, and requires each as "Code path".
func (f *Fixture) WantProblems(wanted ...string) {
	f.T.Helper()
	var got []string
	for _, err := range f.Problems {
		failure, _ := errors.AsType[*znode.Error](err)
		got = append(got, failure.Code.Error()+" "+failure.Path)
	}
	slices.Sort(got)
	Want(f.T, "problems", strings.Join(got, ", "), strings.Join(wanted, ", "))
	f.Problems = nil
}

func ParseACL(text string) []znode.ACL {
	parsed, err := acl.Parse(text)
	if err != nil {
		panic(err)
	}
	return parsed
}

// Make creates open nodes, each with the value that valueOf gives, or else its path. It does not use the writer.
func (f *Fixture) Make(valueOf func(path string) []byte, paths ...string) {
	f.T.Helper()
	var steps []znode.Step
	size := 0
	for i, path := range paths {
		node := znode.NewNode{Path: path, Data: []byte(path), ACL: znode.OpenACL()}
		if valueOf != nil {
			node.Data = valueOf(path)
		}
		steps = append(steps, znode.CreateStep(node))
		if size += f.Session.LoggedSize(steps[len(steps)-1]); size > 100<<10 || valueOf != nil || i == len(paths)-1 {
			_, err := f.Session.Write(f.T.Context(), steps...)
			Check(f.T, err)
			steps, size = nil, 0
		}
	}
}

func (f *Fixture) SetACL(path, text string) {
	f.T.Helper()
	_, err := f.Session.Write(f.T.Context(), znode.SetACLStep(path, ParseACL(text), znode.AnyVersion))
	Check(f.T, err)
}

func (f *Fixture) Set(path, value string) {
	f.T.Helper()
	_, err := f.Session.Write(f.T.Context(), znode.SetStep(path, []byte(value), znode.AnyVersion))
	Check(f.T, err)
}

func (f *Fixture) MakeEphemeral(path string) {
	f.T.Helper()
	_, err := f.Session.Create(f.T.Context(), znode.NewNode{Path: path, ACL: znode.OpenACL(), Ephemeral: true})
	Check(f.T, err)
}

func (f *Fixture) Exists(path string) bool {
	_, err := f.Session.Read(f.T.Context(), znode.ReadStat, path)
	return !errors.Is(err, znode.NoNode)
}

func (f *Fixture) ACLOf(path string) string {
	f.T.Helper()
	node, err := f.Session.Read(f.T.Context(), znode.ReadACL, path)
	Check(f.T, err)
	return acl.Format(node.ACL)
}

// Paths lists a subtree on one line.
func (f *Fixture) Paths(root string) string {
	f.T.Helper()
	var paths []string
	Check(f.T, f.Walk(f.T.Context(), tree.Scope{Root: root}, func(node *tree.Node) error {
		paths = append(paths, node.Path)
		return nil
	}))
	return strings.Join(paths, " ")
}

// Fan lists root and below it so many children for each level, in a walk's order.
func Fan(root string, widths ...int) []string {
	paths := []string{root}
	for i := 0; len(widths) > 0 && i < widths[0]; i++ {
		paths = append(paths, Fan(fmt.Sprintf("%s/n%05d", root, i), widths[1:]...)...)
	}
	return paths
}

// Bulky gives each path a value of its own of that size.
func Bulky(size int) func(string) []byte {
	return func(path string) []byte { return append(make([]byte, size-len(path)), path...) }
}

// TappedReader shows each answer to tap, which may change it.
type TappedReader struct {
	znode.Reader
	mu  sync.Mutex
	Tap func(znode.Read, *znode.Node)
}

func (r *TappedReader) ReadEach(ctx context.Context, reads []znode.Read, visit znode.Visit) error {
	return r.Reader.ReadEach(ctx, reads, func(i int, node znode.Node, err error) error {
		r.mu.Lock()
		r.Tap(reads[i], &node)
		r.mu.Unlock()
		return visit(i, node, err)
	})
}

// Offline is a fixture that reads files, and cannot write.
func Offline(t *testing.T, reader znode.Reader) *Fixture {
	f := &Fixture{T: t}
	f.Job = tree.Job{Reader: reader, Session: session.None(), Progress: func(string, int) {}}
	f.Problem = func(err error) { f.Problems = append(f.Problems, err) }
	f.Warn = func(message string) { f.Warnings = append(f.Warnings, message) }
	return f
}
