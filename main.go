// Command gemini-consult gives Claude Code, a terminal, curl and CI a second
// opinion from Gemini, by running Google's Gemini CLI.
package main

import (
	"os"

	"github.com/geminiconsult/gemini-consult/internal/cli"
)

// version is set by the release build.
var version string

func main() { os.Exit(cli.Main(version)) }
