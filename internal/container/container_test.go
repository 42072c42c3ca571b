package container

import (
	"errors"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/geminiconsult/gemini-consult/consult/fault"
)

func TestDetect(t *testing.T) {
	for _, c := range []struct{ variable, value, file, content, want string }{
		{file: "proc/1/cgroup", content: "0::/init.scope"},
		{variable: "CONTAINER_ENV", value: "False"},
		{variable: "CONTAINER_ENV", value: "true", want: "container"},
		{file: ".dockerenv", want: "docker"},
		{file: "proc/1/cgroup", content: "3:cpu:/docker/0a1b", want: "docker"},
		{file: "run/.containerenv", want: "podman"},
		{variable: "container", value: "podman", want: "podman"},
		{variable: "KUBERNETES_SERVICE_HOST", value: "cluster", file: ".dockerenv", want: "kubernetes"},
	} {
		env := map[string]string{c.variable: c.value}
		for _, variable := range []string{"CONTAINER_ENV", "container", "KUBERNETES_SERVICE_HOST"} {
			t.Setenv(variable, env[variable])
		}
		got := detect(fstest.MapFS{c.file: {Data: []byte(c.content)}})
		if got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestCheck(t *testing.T) {
	for _, c := range []struct {
		policy, detected    string
		credential, refused bool
	}{
		{"auto", "docker", false, true},
		{"auto", "docker", true, false},
		{"auto", "", false, false},
		{"refuse", "docker", true, true},
		{"refuse", "", false, false},
		{"allow", "docker", false, false},
	} {
		var got *fault.Error
		refused := errors.As(Check(c.policy, c.detected, c.credential), &got)
		if refused != c.refused || refused && !strings.Contains(got.Hint, "GEMINI_API_KEY") {
			t.Errorf("%+v: got %+v", c, got)
		}
	}
}
