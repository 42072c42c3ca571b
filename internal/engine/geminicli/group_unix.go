//go:build unix

package geminicli

import (
	"os"
	"os/exec"
	"syscall"
)

// startGroup starts cmd in a process group of its own, and returns a function
// that kills whatever is left of the group.
func startGroup(cmd *exec.Cmd) (kill func(), err error) {
	cmd.SysProcAttr = groupAttributes()
	kill = func() { _ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.Cancel = func() error {
		kill()
		return nil
	}
	return kill, cmd.Start()
}

// markInUse locks file until it is closed or this process dies.
func markInUse(file *os.File) error {
	return syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
}

// abandoned reports whether the file at path is gone, or nobody holds it.
func abandoned(path string) bool {
	file, err := os.OpenFile(path, os.O_RDWR|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return os.IsNotExist(err)
	}
	defer file.Close()
	return markInUse(file) == nil
}

// isOwnFile reports whether this user owns the file.
func isOwnFile(info os.FileInfo) bool {
	stat, ok := info.Sys().(*syscall.Stat_t)
	return ok && int(stat.Uid) == os.Getuid()
}
