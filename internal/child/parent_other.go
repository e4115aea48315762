//go:build unix && !linux

package child

import "syscall"

// dieWithParent leaves it to the watchman.
func dieWithParent(*syscall.SysProcAttr) {}
