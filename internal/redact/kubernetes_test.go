package redact

import (
	"strings"
	"testing"
)

func TestKubernetesSecrets(t *testing.T) {
	for name, text := range map[string]string{ // § is a value to hide
		"documents": "kind: ConfigMap\ndata:\n  a: kept\n---\ndata:\n  a: § # note\n\n  b: \"§\"\n  c: \"\"\n" +
			"kind: Secret\nmetadata:\n  name: kept\n" +
			"stringData:\n  file: |\n    §\n    §\n  d: §\ntype: Opaque\n---\ndata:\n  a: kept\n",
		"list": "items:\n- data:\n    a: §\n  kind: Secret\n- metadata:\n    name: kept\n  data:\n" +
			"    a: §\n  kind: Secret\n",
		"crlf":     "kind: \"Secret\"\r\ndata:\r\n  a: §\r\n",
		"diff":     "@@ -1 +1 @@\n kind: Secret\n data:\n-  a: §\n+  a: §\n",
		"markdown": "```yaml\nkind: Secret\ndata:\n  a: §\n```\n```yaml\ndata:\n  a: kept\n```\n",
		"template": "kind: Secret\ndata:\n{{- if .a }}\n  a: {{ .a | b64enc }}\n{{- end }}\n  b: ${B}\n" +
			"  c: ENC[AES256_GCM,data:x]\n  d: §\n",
		"in code":    "m := []string{`\nkind: Secret\ndata:\n  a: §`,\n\t\t\tkept,\n}",
		"backticks":  "kind: Secret\ndata:\n  # made with `base64`\n  a: §\n",
		"reference":  "kind: Gateway\nrefs:\n  - kind: Secret\n    name: kept\n",
		"added":      "+kind: Secret\n+data:\n+  a: §\n+---\n+kind: ConfigMap\n+data:\n+  a: kept\n",
		"other kind": "kind: SecretStore\ndata:\n  a: kept\n",
		"json": `[{"apiVersion":"v1","data":{"a":"§"},"kind":"Secret"},` +
			`{"apiVersion": "v1", "data": {` + "\n" + `"a": "§", "b": "", "c":"§"}, "kind": "Secret", "metadata": ` +
			`{"name": "kept"}}]`,
	} {
		clean, _ := check(t, New(), strings.ReplaceAll(text, "§", "c3dvcmRm"+"aXNo"))
		if want := strings.ReplaceAll(text, "§", "[REDACTED:kubernetes-secret]"); clean != want {
			t.Errorf("%s: got %q, want %q", name, clean, want)
		}
	}
}
