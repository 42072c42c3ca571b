package gemini

import "syscall"

// familyAttributes has the kernel kill the CLI with us, even if it is stuck.
func familyAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
