// Package plugin holds the Claude Code plugin's hooks and skills in [Files], so that
// the install command can set them up without a checkout.
package plugin

import "embed"

// Files holds hooks/hooks.json and skills/NAME/SKILL.md.
//
//go:embed hooks skills
var Files embed.FS
