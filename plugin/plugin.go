// Package plugin holds the Claude Code plugin's hooks and skills: read Files.
// The install command sets up the same ones without a checkout.
package plugin

import "embed"

// Files holds hooks/hooks.json and skills/NAME/SKILL.md.
//
//go:embed hooks skills
var Files embed.FS
