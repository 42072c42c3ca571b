package geminicli

import (
	"os"
	"os/exec"
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"
)

// startGroup starts cmd in a job that ends with this process, and returns a
// function that kills whatever is left of the job.
func startGroup(cmd *exec.Cmd) (kill func(), err error) {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return nil, err
	}
	kill = func() { _ = windows.CloseHandle(job) }
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
	_, err = windows.SetInformationJobObject(job, windows.JobObjectExtendedLimitInformation,
		uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits)))
	if err == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.CREATE_NO_WINDOW}
		err = cmd.Start()
	}
	if err != nil {
		kill()
		return nil, err
	}
	// If the process cannot be added to the job, preload.cjs still makes the CLI exit when we do.
	_ = cmd.Process.WithHandle(func(handle uintptr) {
		_ = windows.AssignProcessToJobObject(job, windows.Handle(handle))
	})
	return kill, nil
}

// markInUse has nothing to do: Windows will not remove a file that is open.
func markInUse(*os.File) error { return nil }

// abandoned reports whether the file at path is gone, or nobody holds it.
func abandoned(path string) bool { return os.RemoveAll(path) == nil }

// isOwnFile is true because each user has a temporary folder of their own.
func isOwnFile(os.FileInfo) bool { return true }
