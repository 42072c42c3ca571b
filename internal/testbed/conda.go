package testbed

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// Conda installs a package of conda-forge into the cache as name, unless it is
// there, and returns the folder of its programs.
func Conda(t testing.TB, name, spec string) string {
	t.Helper()
	SkipIfShort(t)
	installing.Lock()
	defer installing.Unlock()
	// A prefix cannot be moved, so a mark says that it is whole.
	prefix := filepath.Join(Cache(t), "conda", name)
	mark := filepath.Join(prefix, ".installed")
	if installed, _ := os.ReadFile(mark); string(installed) != spec {
		Must(t, os.RemoveAll(prefix))
		install := exec.Command("micromamba", "create", "--yes", "--quiet", "--prefix", prefix,
			"--channel", "conda-forge", spec)
		if output, err := install.CombinedOutput(); err != nil {
			t.Fatalf("installing %s needs micromamba: %v\n%s", spec, err, output)
		}
		Must(t, os.WriteFile(mark, []byte(spec), 0o644))
	}
	return filepath.Join(prefix, "bin")
}
