// Package scaffold has "errand init", which writes a small project to start from.
package scaffold

import (
	"bytes"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"text/template"

	"github.com/spf13/cobra"

	"github.com/errand/errand/scripts/errand/internal/cli"
)

// templates has a folder for each language, and "common" for all of them. The suffix .tmpl keeps tools from taking the files for ours.
//
//go:embed all:templates
var templates embed.FS

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// settings is what the templates are filled in with.
type settings struct {
	Name, Language string
	dependency
}

// Commands returns the commands of this package.
func Commands(a *cli.App) []*cobra.Command {
	var language, from string
	cmd := &cobra.Command{
		Use:   "init [DIR] --language LANGUAGE",
		Short: "Start a project in Go, Python or TypeScript",
		Long: `Write a small project into DIR, or into this folder: a worker with a workflow,
a test, a project file and a README. No file is overwritten.

The Python and TypeScript packages are on no registry, so the project gets a copy.
It is taken from beside this command, where a release archive has it, or from
../dist, where "make dist" writes it.`,
		Example: `  errand init shop --language python
  errand init shop --language typescript --package errand-0.1.0.tgz`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			if language == "" {
				return cli.Usagef("give --language go, python or typescript")
			}
			return create(a, filepath.Clean(strings.Join(args, "")), language, from)
		},
	}
	cli.ChoiceFlag(cmd, &language, "language", "write the project in `LANGUAGE`", "go", "python", "typescript")
	cmd.Flags().StringVar(&from, "package", "", "take Errand from `PATH`: the wheel, the npm archive, or for Go a clone")
	return cli.Serve.List(cmd)
}

func create(a *cli.App, dir, language, from string) error {
	absolute, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	s := settings{Language: language, Name: projectName(filepath.Base(absolute))}
	if s.dependency, err = findDependency(language, from); err != nil {
		return err
	}
	files, err := render(s)
	if err != nil {
		return err
	}
	names := slices.Sorted(maps.Keys(files))
	for _, name := range names {
		if _, err := os.Lstat(filepath.Join(dir, name)); err == nil {
			return cli.WithHint(fmt.Errorf("%s exists, so nothing was written", filepath.Join(dir, name)), "Give the name of a new folder.")
		} else if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	for _, name := range names {
		target := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(target), 0o777); err != nil {
			return err
		}
		if err := os.WriteFile(target, files[name], 0o666); err != nil {
			return err
		}
	}
	if a.JSON {
		a.Out.JSON(struct {
			Dir   string   `json:"dir"`
			Files []string `json:"files"`
		}{dir, names})
		return nil
	}
	a.Out.Linef("Wrote %s in %s", strings.Join(names, ", "), absolute)
	a.Out.Linef("In that folder, this runs the workflow and prints its result: errand dev --submit task.json")
	return nil
}

// projectName returns a name that suits Errand, npm and Go alike.
func projectName(folder string) string {
	name := notInName.ReplaceAllString(strings.ToLower(folder), "-")
	if name = strings.Trim(name[:min(len(name), 64)], "-"); name == "" || name == "errand" {
		return "project"
	}
	return name
}

// render returns the project's files by their paths.
func render(s settings) (map[string][]byte, error) {
	files := map[string][]byte{}
	if s.Package != "" {
		files[s.Package] = s.content
	}
	for _, folder := range []string{"common", s.Language} {
		parsed, err := template.ParseFS(templates, path.Join("templates", folder, "*.tmpl"))
		if err != nil {
			return nil, err
		}
		for _, file := range parsed.Templates() {
			var text bytes.Buffer
			if err := file.Execute(&text, s); err != nil {
				return nil, err
			}
			files[strings.TrimSuffix(file.Name(), ".tmpl")] = text.Bytes()
		}
	}
	return files, nil
}
