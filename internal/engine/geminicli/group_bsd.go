//go:build unix && !linux

package geminicli

import "syscall"

// groupAttributes leaves it to preload.cjs to end the CLI when we are killed.
func groupAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }
