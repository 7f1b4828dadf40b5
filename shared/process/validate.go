package process

import (
	"cmp"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/errand/errand/shared/task"
)

const (
	maxColumns     = 256
	maxPrecision   = 38
	minScale       = -128
	maxImportRoots = 16
)

var (
	runtimes = []Runtime{RuntimeGo, RuntimePython, RuntimeNativeRust, RuntimeRemoteRust}
	types    = []Type{
		TypeBoolean, TypeInt8, TypeInt16, TypeInt32, TypeInt64, TypeFloat32, TypeFloat64,
		TypeUTF8, TypeBinary, TypeDecimal, TypeTimestamp,
	}
	reservedColumns = []string{"_op", "__op", "__weight"}

	lowerDigest   = regexp.MustCompile(`^[0-9a-f]{64}$`)
	pythonHandler = regexp.MustCompile(`^[A-Za-z_]\w*:[A-Za-z_]\w*$`)
)

func invalid(pointer, format string, args ...any) error {
	return task.ErrInvalidInput.Problemf(format, args...).At(pointer)
}

// checkRules returns the first broken rule.
func (d ProcessFunctionDescriptor) checkRules() error {
	return cmp.Or(
		checkChoice("/runtime", d.Runtime, runtimes...),
		checkName("/function_id", d.FunctionID),
		checkName("/pipeline_state_id", d.PipelineStateID),
		checkImplementationDigest(d.ImplementationDigest),
		d.checkEnvironment(),
		checkSchema("/input_schema", d.InputSchema),
		checkSchema("/output_schema", d.OutputSchema),
		checkKeyColumns(d.KeyColumns, d.InputSchema),
		checkTimeColumn("/event_time_column", d.EventTimeColumn, d.InputSchema),
		checkTimeColumn("/output_event_time_column", d.OutputEventTimeColumn, d.OutputSchema),
		checkName("/value_state_name", d.ValueStateName),
		checkDistinctNames("/timer_names/%d", d.TimerNames),
		checkChoice("/determinism", d.Determinism, Undeclared, ReplaySafe),
		d.Limits.check(),
	)
}

func checkChoice[T ~string](pointer string, value T, choices ...T) error {
	if !slices.Contains(choices, value) {
		return invalid(pointer, "%.64q is not supported; it must be one of %v", value, choices)
	}
	return nil
}

func checkName(pointer, name string) error {
	if name == "" {
		return invalid(pointer, "must not be empty")
	}
	if !utf8.ValidString(name) {
		return invalid(pointer, "must be valid UTF-8")
	}
	return nil
}

// checkDistinctNames takes a pointer with a %d for the index.
func checkDistinctNames(pointerFormat string, names []string) error {
	seen := make(map[string]bool, len(names))
	for i, name := range names {
		pointer := fmt.Sprintf(pointerFormat, i)
		if err := checkName(pointer, name); err != nil {
			return err
		}
		if seen[name] {
			return invalid(pointer, "%.64q is listed twice", name)
		}
		seen[name] = true
	}
	return nil
}

func checkImplementationDigest(digest string) error {
	if !lowerDigest.MatchString(strings.ToLower(digest)) {
		return invalid("/implementation_digest", "must be 64 hex digits")
	}
	return nil
}

func checkSchema(pointer string, columns []Column) error {
	if len(columns) > maxColumns {
		return invalid(pointer, "has %d columns, and at most %d are allowed", len(columns), maxColumns)
	}
	names := make([]string, len(columns))
	for i, column := range columns {
		names[i] = column.Name
		if slices.Contains(reservedColumns, strings.ToLower(column.Name)) {
			return invalid(fmt.Sprintf("%s/%d/name", pointer, i), "%q is a reserved name", column.Name)
		}
		if err := column.DataType.check(fmt.Sprintf("%s/%d/data_type", pointer, i)); err != nil {
			return err
		}
	}
	return checkDistinctNames(pointer+"/%d/name", names)
}

func (t DataType) check(pointer string) error {
	switch {
	case t.Type != TypeDecimal && (t.Precision != 0 || t.Scale != 0):
		return invalid(pointer, "only %s has a precision and a scale", TypeDecimal)
	case t.Type != TypeDecimal:
		return checkChoice(pointer+"/type", t.Type, types...)
	case t.Precision < 1 || t.Precision > maxPrecision:
		return invalid(pointer+"/precision", "must be from 1 to %d", maxPrecision)
	case t.Scale < minScale || t.Scale > t.Precision:
		return invalid(pointer+"/scale", "must be from %d to the precision, %d", minScale, t.Precision)
	}
	return nil
}

// requiredColumn finds a column that is not nullable.
func requiredColumn(pointer, name string, schema []Column) (Column, error) {
	i := slices.IndexFunc(schema, func(c Column) bool { return c.Name == name })
	if i < 0 {
		return Column{}, invalid(pointer, "the schema has no column %.64q", name)
	}
	if schema[i].Nullable {
		return Column{}, invalid(pointer, "column %.64q must not be nullable", name)
	}
	return schema[i], nil
}

func checkKeyColumns(names []string, input []Column) error {
	if len(names) == 0 {
		return invalid("/key_columns", "must name at least one column")
	}
	for i, name := range names {
		pointer := fmt.Sprintf("/key_columns/%d", i)
		column, err := requiredColumn(pointer, name, input)
		if err != nil {
			return err
		}
		if t := column.DataType.Type; t == TypeFloat32 || t == TypeFloat64 {
			return invalid(pointer, "column %.64q is a float, which cannot be a key", name)
		}
	}
	return checkDistinctNames("/key_columns/%d", names)
}

func checkTimeColumn(pointer, name string, schema []Column) error {
	column, err := requiredColumn(pointer, name, schema)
	if err == nil && column.DataType.Type != TypeTimestamp {
		return invalid(pointer, "column %.64q must have the type %s", name, TypeTimestamp)
	}
	return err
}

func (l *Limits) check() error {
	for _, limit := range l.all() {
		if *limit.value < limit.least {
			return invalid("/limits/"+limit.name, "must be at least %d", limit.least)
		}
	}
	return nil
}

func (d ProcessFunctionDescriptor) checkEnvironment() error {
	const pointer = "/python_environment"
	switch {
	case d.PythonEnvironment != nil && d.Runtime != RuntimePython:
		return invalid(pointer, "is allowed only with the runtime %s", RuntimePython)
	case d.PythonEnvironment != nil:
		return d.PythonEnvironment.check(pointer)
	case d.Runtime == RuntimePython && d.Determinism == ReplaySafe:
		return invalid(pointer, "is required for a Python function that is %s", ReplaySafe)
	}
	return nil
}

func (e *PythonEnvironment) check(pointer string) error {
	const digestRule = "must be 64 lower-case hex digits"
	switch {
	case !isCleanRelativePath(e.Executable):
		return invalid(pointer+"/executable", `must be a clean relative path, such as "bin/python3.12"`)
	case !pythonHandler.MatchString(e.Handler):
		return invalid(pointer+"/handler", "must be MODULE:FUNCTION, each a plain identifier")
	case !lowerDigest.MatchString(e.RuntimeSHA256):
		return invalid(pointer+"/runtime_sha256", digestRule)
	case len(e.ImportRootsSHA256) < 1 || len(e.ImportRootsSHA256) > maxImportRoots:
		return invalid(pointer+"/import_roots_sha256", "must list from 1 to %d digests", maxImportRoots)
	}
	for i, digest := range e.ImportRootsSHA256 {
		if !lowerDigest.MatchString(digest) {
			return invalid(fmt.Sprintf("%s/import_roots_sha256/%d", pointer, i), digestRule)
		}
	}
	return nil
}

// isCleanRelativePath also refuses what would leave the tree on Windows.
func isCleanRelativePath(path string) bool {
	return fs.ValidPath(path) && path != "." && !strings.ContainsAny(path, `\:`) && !strings.ContainsFunc(path, unicode.IsControl)
}
