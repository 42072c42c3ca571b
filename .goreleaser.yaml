version: 2
project_name: gemini-consult
# Beside dist/extras, since GoReleaser wants its own folder empty after the hook.
dist: dist/release

before:
  hooks:
    - scripts/archive-extras.sh dist/extras

builds:
  - env: [CGO_ENABLED=0]
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    tags: [nomsgpack]
    ldflags: ["-s -w -X main.version=v{{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - formats: [tar.gz]
    format_overrides:
      - goos: windows
        formats: [zip]
    wrap_in_directory: true
    builds_info: &anonymous
      owner: root
      group: root
      mtime: "{{ .CommitDate }}"
    files:
      - { src: LICENSE, info: *anonymous }
      - { src: README.md, info: *anonymous }
      - { src: CONTRIBUTING.md, info: *anonymous }
      - { src: action.yml, info: *anonymous }
      - { src: docs/*, info: *anonymous }
      - { src: dist/extras/THIRD_PARTY_LICENSES, strip_parent: true, info: *anonymous }
      - { src: dist/extras/completions/*, dst: completions, strip_parent: true, info: *anonymous }

checksum:
  name_template: checksums.txt

release:
  draft: true
  prerelease: auto
