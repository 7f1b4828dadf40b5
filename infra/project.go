package infra

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/aws/jsii-runtime-go"

	"github.com/errand/errand/shared/project"
)

// NewFromProject is New with the queues and the workers of the project file at path. For the team's other stacks it adds
// the outputs ErrandQueues, ErrandWorkerRoles, ErrandWorkerPolicies and ErrandWorkerEnvironment, each of which is JSON.
func NewFromProject(scope constructs.Construct, id, path string, props Props) *Errand {
	text, err := os.ReadFile(path)
	must("the project file", err)
	file, err := project.Read(text)
	must(path, err)
	if len(props.Queues) > 0 {
		must("NewFromProject", errors.New("Props.Queues must be empty, since the project file declares the queues"))
	}
	for _, q := range file.Queues {
		props.Queues = append(props.Queues, Queue{
			Name: q.Name, HeartbeatWindow: q.HeartbeatWindow, Untracked: q.Untracked, Priorities: q.Priorities,
		})
	}
	e := New(scope, id, props)

	roles, policies := map[string]*string{}, map[string]*string{}
	for _, w := range file.Workers {
		if w.Runtime == project.RuntimeExternal {
			policies[w.Queue] = e.newWorkerPolicy(w.Queue).ManagedPolicyArn()
		} else {
			roles[w.Queue] = e.AddWorker(w.Queue, workerProps(filepath.Dir(path), w)).Role().RoleName()
		}
	}
	var queues []string
	for _, q := range e.queues {
		queues = append(queues, q.Name)
	}
	e.outputJSON("ErrandQueues", "The names of the queues", queues)
	e.outputJSON("ErrandWorkerRoles", "By queue, the name of the role of its Lambda worker", roles)
	e.outputJSON("ErrandWorkerPolicies", "By queue, the ARN of the policy that its external worker needs", policies)
	e.outputJSON("ErrandWorkerEnvironment", "The variables that an external worker needs, besides ERRAND_QUEUE",
		*(&environment{errand: e}).references())
	return e
}

func workerProps(projectDir string, w project.Worker) WorkerProps {
	props := WorkerProps{
		Dir: filepath.Join(projectDir, w.Dir), Environment: map[string]*string{},
		Timeout: w.Timeout, MemoryMB: w.MemoryMB, BatchSize: w.BatchSize, MaxConcurrency: w.MaxConcurrency,
	}
	for name, value := range w.Environment {
		props.Environment[name] = &value
	}
	if w.Runtime == project.RuntimeGo {
		return props
	}
	props.Runtime, props.Main, props.Build = w.Runtime, w.Main, w.Build
	if w.Build != "" && w.Install != "" { // The compiler is among the dependencies.
		props.Build = "(" + w.Install + "\n) && (" + w.Build + "\n)"
	}
	return props
}

// newWorkerPolicy returns what GrantWorker gives a role, as a policy that another stack can attach.
// The grants are written for roles, so they are collected on one that is then taken out of the stack.
func (e *Errand) newWorkerPolicy(queue string) awsiam.ManagedPolicy {
	q, err := e.queue(queue)
	must("the worker of "+queue, err)
	const draftID = "Draft"
	draft := awsiam.NewRole(q.scope, jsii.String(draftID), &awsiam.RoleProps{AssumedBy: awsiam.NewAccountRootPrincipal()})
	e.GrantWorker(queue, draft)
	document := draft.Node().FindChild(jsii.String("DefaultPolicy")).(awsiam.Policy).Document()
	q.scope.Node().TryRemoveChild(jsii.String(draftID))

	policy := awsiam.NewManagedPolicy(q.scope, jsii.String("WorkerPolicy"), &awsiam.ManagedPolicyProps{Document: document})
	suppress(policy, "IAM5", "The wildcards cover this deployment's objects and queues, and X-Ray's write actions, which take no resource.",
		`^Resource::`)
	return policy
}

func (e *Errand) outputJSON(name, description string, value any) {
	awscdk.NewCfnOutput(e.stack, &name, &awscdk.CfnOutputProps{Description: &description, Value: e.stack.ToJsonString(value, nil)})
}
