package access

import (
	"path"
	"path/filepath"
	"strings"

	"github.com/geminiconsult/gemini-consult/internal/source"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

// IsCredentialFile reports whether a file's path marks it as a store of secrets.
// Case is ignored, as many file systems ignore it.
func IsCredentialFile(file string) bool {
	dir, name := path.Split(strings.ToLower(filepath.ToSlash(file)))
	name = withoutBackupSuffix(name)
	ext := path.Ext(name)
	switch ext {
	case ".example", ".sample", ".template", ".tmpl", ".dist", ".pub":
		return false
	case ".env", ".pem", ".key", ".p8", ".p12", ".pfx", ".ppk", ".jks", ".keystore", ".kdbx", ".keytab",
		".tfstate", ".tfvars", ".kubeconfig", ".ovpn":
		return true
	}
	switch name {
	case ".npmrc", ".pypirc", ".netrc", "_netrc", ".git-credentials", ".pgpass", ".my.cnf", ".htpasswd",
		".dockercfg", ".s3cfg", ".boto", ".vault-token", ".dev.vars", ".terraformrc", ".secrets", "kubeconfig",
		"credentials", "credentials.json", ".credentials.json", "credentials.toml", "credentials.tfrc.json",
		"application_default_credentials.json", "oauth_creds.json", "local.settings.json", "rclone.conf",
		".vault_pass", ".vault_pass.txt", ".bash_history", ".zsh_history", ".psql_history", ".mysql_history",
		"secrets.json", "secrets.toml", "secrets.yaml", "secrets.yml":
		return true
	}
	switch {
	case strings.HasPrefix(name, ".env"), strings.HasPrefix(name, "terraform.tfstate."),
		strings.HasSuffix(name, ".tfvars.json"):
		return true
	case ext == "" && text.HasAnyPrefix(name, "id_rsa", "id_dsa", "id_ecdsa", "id_ed25519"):
		return true
	case ext == ".json" && (strings.Contains(name, "firebase-adminsdk") ||
		text.HasAnyPrefix(name, "client_secret", "service-account", "service_account", "serviceaccountkey")):
		return true
	}
	switch path.Base(dir) + "/" + name {
	case ".docker/config.json", ".kube/config", "gh/hosts.yml", ".codex/auth.json":
		return true
	}
	for folder := range strings.SplitSeq(dir, "/") {
		switch folder {
		case ".ssh", ".gnupg", ".aws", ".azure", ".env", ".envs", ".secrets":
			return true
		}
	}
	return false
}

func withoutBackupSuffix(name string) string {
	name = strings.Trim(name, "~#")
	switch ext := path.Ext(name); ext {
	case ".bak", ".backup", ".old", ".orig", ".save":
		return strings.TrimSuffix(name, ext)
	}
	return name
}

// Forbidden says why a path is never sent, judging by its name alone, or returns nil.
func Forbidden(name string, isDir bool) *source.Refusal {
	for part := range strings.SplitSeq(filepath.ToSlash(name), "/") {
		if strings.EqualFold(part, ".git") {
			return source.Refused(name, "is git's own data", "to send a change, use `gemini-consult review`")
		}
	}
	if !isDir && IsCredentialFile(name) {
		return source.Refused(name, "is a credential file",
			"credential files are never sent; describe its layout, or send a copy without the values, named *.example")
	}
	return nil
}
