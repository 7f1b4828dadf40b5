package scaffold

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"slices"

	"github.com/errand/errand/scripts/errand/internal/cli"
)

const modulePath = "github.com/errand/errand"

// packageNames matches the name of each language's built package.
var packageNames = map[string]*regexp.Regexp{
	"python":     regexp.MustCompile(`^errand-[\w.]+-py3-none-any\.whl$`),
	"typescript": regexp.MustCompile(`^errand-[\w.-]+\.tgz$`),
}

// dependency is how a project gets Errand. It is never by the bare name: on PyPI and npm that may be someone else's package.
type dependency struct {
	// Package is the path in the project of the wheel or the npm archive.
	Package string
	content []byte
	// For Go, Clone is the folder of a clone. Without one, Version is the module's, if this command knows it.
	Clone, Version string
}

// findDependency looks at from, or if that is empty, around this command.
func findDependency(language, from string) (dependency, error) {
	self, err := os.Executable()
	if err == nil {
		self, err = filepath.EvalSymlinks(self)
	}
	if err != nil {
		return dependency{}, err
	}
	beside := filepath.Dir(self)
	if language == "go" {
		return findModule(from, filepath.Dir(beside))
	}
	if from == "" {
		from = findPackage(packageNames[language], beside, filepath.Join(beside, "..", "dist"))
	}
	if from == "" {
		return dependency{}, cli.WithHint(fmt.Errorf("the %s package is neither in %s nor in ../dist from there", language, beside),
			`Run "make dist" in a clone of Errand, and give the package's file with --package.`)
	}
	if !packageNames[language].MatchString(filepath.Base(from)) {
		return dependency{}, cli.Usagef("--package: %s is not named like the %s package that \"make dist\" writes", from, language)
	}
	content, err := os.ReadFile(from)
	return dependency{Package: "vendor/" + filepath.Base(from), content: content}, err
}

// findPackage returns the last file by name that matches, in the first folder that has one.
func findPackage(name *regexp.Regexp, folders ...string) string {
	for _, folder := range folders {
		entries, _ := os.ReadDir(folder) // One that cannot be read has none.
		for _, entry := range slices.Backward(entries) {
			if name.MatchString(entry.Name()) {
				return filepath.Join(folder, entry.Name())
			}
		}
	}
	return ""
}

// findModule prefers the clone that the command was built in, whose code may not be published.
func findModule(from, above string) (d dependency, err error) {
	switch info, _ := debug.ReadBuildInfo(); {
	case from != "" && !isClone(from):
		return d, cli.Usagef("--package: %s is not a clone of Errand", from)
	case from != "":
		d.Clone, err = filepath.Abs(from)
	case isClone(above):
		d.Clone = above
	case info != nil && info.Main.Sum != "": // Only "go install" of a published version records a sum.
		d.Version = info.Main.Version
	}
	return d, err
}

func isClone(dir string) bool {
	text, _ := os.ReadFile(filepath.Join(dir, "go.mod"))
	return bytes.HasPrefix(text, []byte("module "+modulePath+"\n"))
}
