package apply

import (
	"bytes"

	"github.com/errand/errand/scripts/errand/internal/cli"
	"github.com/errand/errand/scripts/errand/internal/display"
	"github.com/errand/errand/shared/project"
)

var signs = map[project.Action]string{project.Create: "+", project.Update: "~", project.Remove: "-", project.Keep: "="}

// changeLine is a change as --json prints it.
type changeLine struct {
	project.Change
	Applied bool `json:"applied"`
}

// showPlan prints the plan, without the entries of which there is nothing to say. With
// --json, a change that is about to be made is left to showMade, so that each has one line.
func showPlan(a *cli.App, plan *project.Plan, onlyPlanned bool) {
	for _, change := range plan.Changes {
		switch kept := change.Action == project.Keep; {
		case kept && change.Note == "":
		case !a.JSON:
			showChange(a, change)
		case kept || onlyPlanned:
			a.Out.JSON(changeLine{Change: change})
		}
	}
	a.Notef("%d to create, %d to update, %d to remove, %d unchanged.",
		plan.Count(project.Create), plan.Count(project.Update), plan.Count(project.Remove), plan.Count(project.Keep))
}

func showChange(a *cli.App, change project.Change) {
	a.Out.Linef("%s %s %s", signs[change.Action], change.Action, change.Ref)
	for _, field := range change.Fields {
		if change.Action == project.Create {
			a.Out.Linef("    %s: %s", field.Field, shown(field.To))
		} else {
			from, to := fromDifference(field.From, field.To)
			a.Out.Linef("    %s: %s -> %s", field.Field, shown(from), shown(to))
		}
	}
	if change.Note != "" {
		a.Out.Linef("    %s", change.Note)
	}
}

// fromDifference leaves out a long start that two values share, since shown would cut both before they differ.
func fromDifference(from, to []byte) (_, _ []byte) {
	const longStart, kept = 60, 20
	a, b, same := bytes.Runes(from), bytes.Runes(to), 0
	for same < min(len(a), len(b)) && a[same] == b[same] {
		same++
	}
	if same < longStart {
		return from, to
	}
	return []byte("…" + string(a[same-kept:])), []byte("…" + string(b[same-kept:]))
}

func shown(value []byte) string {
	if value == nil {
		return "(none)"
	}
	return display.Brief(string(value))
}

func showMade(a *cli.App, change project.Change) {
	if a.JSON {
		a.Out.JSON(changeLine{change, true})
	} else if change.Secret != "" {
		a.Out.Linef("The secret of the %s, which cannot be shown again: %s", change.Ref, change.Secret)
	}
}
