//go:build !windows

package cli

import "os"

// obeyEscapes has work to do only on Windows.
func obeyEscapes(*os.File) bool { return true }
