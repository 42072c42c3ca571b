//go:build unix && !linux

package gemini

import "syscall"

// familyAttributes leaves it to preload.cjs to end the CLI when we are killed.
func familyAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }
