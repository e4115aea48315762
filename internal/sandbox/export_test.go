package sandbox

import "context"

// For the tests that use zktest, which imports this package.
var Must, ExpectError = must, expectError

func (m *Member) Ask(ctx context.Context, word string) string { return m.ask(ctx, word) }
