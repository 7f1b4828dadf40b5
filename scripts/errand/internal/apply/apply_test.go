package apply_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/errand/errand/scripts/errand/internal/cli"
	"github.com/errand/errand/scripts/errand/internal/clitest"
	"github.com/errand/errand/shared/task"
)

func TestMain(m *testing.M) { clitest.Main(m) }

var report = task.ScheduleID{TenantID: "acme", Namespace: "billing", Name: "report"}

// sample returns the project file of the repository, with each old text replaced by the new one after it.
func sample(t *testing.T, oldNew ...string) string {
	text, err := os.ReadFile("../../../../events/project.json")
	check(t, err)
	return strings.NewReplacer(oldNew...).Replace(string(text))
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func apply(c clitest.CLI, file string) clitest.Result { return c.Run(file, "apply", "-", "--yes") }

// readOnly returns a CLI that fails the test if it sends a request which could change something.
func readOnly(c clitest.CLI) clitest.CLI {
	return c.Proxy(func(w http.ResponseWriter, r *http.Request, service http.Handler) {
		if r.Method != http.MethodGet && !r.URL.Query().Has("dry_run") {
			c.T.Errorf("it sent %s %s", r.Method, r.URL)
		}
		service.ServeHTTP(w, r)
	})
}

func TestTheSameFileAgainChangesNothingHoweverItIsSaved(t *testing.T) {
	s := clitest.NewService(t)
	readOnly(s.CLI).Run(sample(t), "apply", "-", "--dry-run").Want(t, cli.ExitOK, "+ create schedule report (acme/billing)", "3 to create")
	readOnly(s.CLI).Run(sample(t), "apply", "-").Want(t, cli.ExitUsage, "+ create limit crm", "Add --yes")
	apply(s.CLI, sample(t)).Want(t, cli.ExitOK, "18446744073709551615", "Made 3 changes.")

	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(sample(t))
	check(t, err)
	for _, file := range []string{
		sample(t), utf16, "\ufeff\r\n" + sample(t, "\n", "\r\n\r\n"), sample(t, "ë", `\u00eb`),
		sample(t, "30 2 * * MON-FRI", `30\t2  ? * mon-fri`, "Europe/Berlin\"", `europe/berlin", "overlap": "skip"`),
	} {
		apply(readOnly(s.CLI), file).Want(t, cli.ExitOK, "", "3 unchanged.\nNothing to change.")
	}
}

func TestAnApplyRemovesOnlyWhatItsProjectDeclared(t *testing.T) {
	s := clitest.NewService(t)
	other := sample(t, "shop", "blog", "crm", "crm2", "report", "report2", "alerts", "alerts2")
	byHand := sample(t, `"project": "shop",`, "", "crm", "crm3", "report", "report3", "alerts", "alerts3")
	for _, file := range []string{sample(t), other, byHand} {
		apply(s.CLI, file).Want(t, cli.ExitOK, "", "Made 3 changes.")
	}
	apply(readOnly(s.CLI), `{}`).Want(t, cli.ExitOK, "", "Nothing to change.")
	apply(readOnly(s.CLI), sample(t, "shop", "blog")).Want(t, cli.ExitFailure, "", `belongs to the project "shop"`)
	apply(s.CLI, sample(t, "30 2", "0 3")).Want(t, cli.ExitOK,
		"~ update schedule report (acme/billing)\n    cron: \"30 2 * * MON-FRI\" -> \"0 3 * * MON-FRI\"\n", "Made 1 change.")
	apply(s.CLI, `{"project":"shop"}`).Want(t, cli.ExitOK,
		"- remove schedule report (acme/billing)\n- remove hook alerts\n- remove limit crm\n", "Made 3 changes.")
	apply(readOnly(s.CLI), `{"project":"shop"}`).Want(t, cli.ExitOK, "", "Nothing to change.")
	for _, file := range []string{other, byHand} {
		apply(readOnly(s.CLI), file).Want(t, cli.ExitOK, "", "3 unchanged.")
	}
}

func TestAnApplyNeverLiftsAPause(t *testing.T) {
	for _, project := range []string{`"project": "shop",`, ""} {
		s := clitest.NewService(t)
		c := s.Backend.Client
		file := func(oldNew ...string) string { return sample(t, append(oldNew, `"project": "shop",`, project)...) }
		apply(s.CLI, file(`"concurrency": 2`, `"concurrency": 2, "paused": true`)).Want(t, cli.ExitOK, "", "")
		_, err := c.PauseSchedule(t.Context(), report)
		check(t, err)

		apply(readOnly(s.CLI), file()).Want(t, cli.ExitOK, "= keep limit crm\n    It stays paused.", "Nothing to change.")
		apply(readOnly(s.CLI), file(`["sleep"]`, `["echo"]`)).Want(t, cli.ExitFailure, "", "resume it first")
		apply(s.CLI, file(`"concurrency": 2`, `"concurrency": 5`, "30 2", "0 3")).Want(t, cli.ExitOK, "", "Made 2 changes.")
		if schedule, err := c.Schedule(t.Context(), report); err != nil || !schedule.Paused {
			t.Errorf("the schedule is %+v, %v", schedule, err)
		}
		apply(s.CLI, `{"project":"shop"}`).Want(t, cli.ExitOK, "", "")
		if limit, err := c.Limit(t.Context(), "crm"); err != nil || !limit.Paused || limit.Concurrency != 5 {
			t.Errorf("the limit is %+v, %v", limit, err)
		}
	}
}

func TestAFileWithAnyErrorChangesNothing(t *testing.T) {
	c := readOnly(clitest.NewService(t).CLI)
	tooMany := clitest.Numbered(100, func(n int) string { return fmt.Sprintf(`"l%d":{"concurrency":1},`, n) })
	for file, want := range map[string]string{
		sample(t, "30 2 * *", "0 30 2 * *"):                 `"/schedules/report/cron": a cron expression has 5 fields`,
		sample(t, "Berlin", "Berln", `: 2,`, `: 0,`):        "has 2 errors",
		sample(t, `"tenant_id": "acme",`, ""):               `"/schedules/report/tenant_id": tenant_id is required`,
		sample(t, `"report"`, `"a/b"`):                      `"/schedules/a~1b"`,
		sample(t, `"hooks"`, `"Hooks"`):                     "names are case-sensitive",
		sample(t, `"hooks"`, `"limits"`):                    "line 15, column 3",
		sample(t, `"on"`, `"project": "x", "on"`):           "at the top of the file",
		sample(t, `"shop",`, `"shop", // ours`):             "no comments",
		sample(t, `"limits": {`, `"limits": {`+tooMany):     "would have 101 limits",
		sample(t) + sample(t):                               "more text follows",
		`{"project":"shop","schedules":null}`:               "expected an object",
		`{"project":"` + strings.Repeat("x", 16<<20) + `"}`: "too long",
		"": "there is no JSON value",
		sample(t, `"time_zone"`, `"every_ms": 60000, "time_zone"`):   "not both",
		sample(t, `"namespace": "billing"`, `"namespace": "\u001b"`): "control character",
	} {
		apply(c, file).Want(t, cli.ExitFailure, "", want)
	}
}

func TestAClientsTokenAppliesOnlySchedulesOfItsOwnScope(t *testing.T) {
	dir := t.TempDir()
	c := clitest.StartDev(t, "--auth", "--data", dir)
	admin, err := os.ReadFile(filepath.Join(dir, "admin-token"))
	check(t, err)
	t.Setenv("ERRAND_TOKEN", string(admin))
	withURL := `{"hooks":{"alerts":{"on":["cancelled"],"to":{"url":"` + c.URL + `/unused"}}}}`
	apply(c, withURL).Want(t, cli.ExitOK, "The secret of the hook alerts, which cannot be shown again: whsec_", "")
	t.Setenv("ERRAND_TOKEN", c.OK("", "token", "create", "--role", "client", "--tenant", "acme"))

	schedule := func(tenant string) string {
		return fmt.Sprintf(`%q:{"tenant_id":%[1]q,"namespace":"n","cron":"@daily",`+
			`"task":{"queue":"default","program":{"id":"echo","version":"1"},"data":null}}`, tenant)
	}
	apply(c, `{"project":"p","schedules":{`+schedule("acme")+","+schedule("globex")+`}}`).
		Want(t, cli.ExitFailure, "", `forbidden at "/schedules/globex"`)
	apply(c, sample(t)).Want(t, cli.ExitFailure, "", "list the limits: forbidden")
	c.Run(`{"project":"p","schedules":{`+schedule("acme")+`}}`, "apply", "-", "--yes", "--json").
		Want(t, cli.ExitOK, `{"action":"create","kind":"schedule","name":"acme"`, "")
}

func TestAPlanShowsWhereTwoLongValuesDiffer(t *testing.T) {
	s := clitest.NewService(t)
	file := func(to string) string {
		return `{"schedules":{"report":{"tenant_id":"acme","namespace":"billing","cron":"@daily","task":{"queue":"default",` +
			`"program":{"id":"echo","version":"1"},"data":{"text":"` + strings.Repeat("é", 200) + `","to":"` + to + `"}}}}}`
	}
	apply(s.CLI, file("sales")).Want(t, cli.ExitOK, "", "Made 1 change.")
	apply(s.CLI, file("legal")).Want(t, cli.ExitOK, `é","to":"sales"} -> …éééééééééééé","to":"legal"}`, "Made 1 change.")
}
