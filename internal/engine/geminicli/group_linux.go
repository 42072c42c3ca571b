package geminicli

import "syscall"

// groupAttributes has the kernel kill the CLI with us, even if it is stuck.
func groupAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
