//go:build servers

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/geminiconsult/gemini-consult/internal/testbed"
)

var installingConda sync.Mutex

// conda installs a package of conda-forge into the cache as name, unless it is there, and returns the folder of its
// programs.
func conda(t testing.TB, name, spec string) string {
	t.Helper()
	installingConda.Lock()
	defer installingConda.Unlock()
	// A conda prefix cannot be renamed into place, so a file written last shows that the installation finished.
	prefix := filepath.Join(testbed.Cache(t), "conda", name)
	mark := filepath.Join(prefix, ".installed")
	if installed, _ := os.ReadFile(mark); string(installed) != spec {
		testbed.Must(t, os.RemoveAll(prefix))
		create := exec.Command("micromamba", "create", "--yes", "--quiet", "--prefix", prefix,
			"--channel", "conda-forge", spec)
		if output, err := create.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", create, err, output)
		}
		testbed.Must(t, os.WriteFile(mark, []byte(spec), 0o644))
	}
	return filepath.Join(prefix, "bin")
}
