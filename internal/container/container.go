// Package container keeps a server from starting where it cannot sign in: call
// Detect, then Check.
package container

import (
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/geminiconsult/gemini-consult/consult/fault"
)

// Detect names the container that this process runs in: "kubernetes", "podman",
// "docker" or "container". It returns "" outside one.
func Detect() string { return detect(os.DirFS("/")) }

func detect(root fs.FS) string {
	has := func(path string) bool {
		_, err := fs.Stat(root, path)
		return err == nil
	}
	// Only cgroup v1 names the runtime. Most systems have no such file.
	data, _ := fs.ReadFile(root, "proc/1/cgroup")
	cgroup := string(data)
	declared := strings.ToLower(strings.TrimSpace(os.Getenv("CONTAINER_ENV")))
	switch {
	case os.Getenv("KUBERNETES_SERVICE_HOST") != "", strings.Contains(cgroup, "/kubepods"):
		return "kubernetes"
	case has("run/.containerenv"), os.Getenv("container") == "podman":
		return "podman"
	case has(".dockerenv"), strings.Contains(cgroup, "/docker"):
		return "docker"
	case !slices.Contains([]string{"", "0", "false", "no", "off"}, declared):
		return "container"
	}
	return ""
}

// Check applies container_policy ("auto", "refuse" or "allow") to what Detect
// returned. An error, of kind "container", means that the server should exit.
func Check(policy, detected string, hasCredential bool) error {
	switch {
	case detected == "" || policy == "allow":
		return nil
	case policy == "refuse":
		return fault.New(fault.Container,
			"this is a container ("+detected+"), and container_policy is refuse",
			"run gemini-consult on the host, or set GEMINI_CONTAINER_POLICY=auto and pass GEMINI_API_KEY in",
		)
	case !hasCredential:
		return fault.New(fault.Container,
			"this is a container ("+detected+") with no Gemini credential, "+
				"and signing in through a browser cannot work here",
			"pass in a key from https://aistudio.google.com/apikey (docker run -e GEMINI_API_KEY ...), "+
				"store one with `gemini-consult auth`, "+
				"or run gemini-consult on the host; --demo needs no key",
		)
	}
	return nil
}
