package sim_test

var _ = plant(map[string]plantedBug{
	"a record forgets how far it has counted": {
		"stats/fold.go", "last := counted.Shards[shard].Sequence", `last := ""`, "stats", "miscounted",
	},
	"a batch that is partly new is counted whole": {
		"stats/fold.go", "batch.events[first:]", "batch.events", "stats", "miscounted",
	},
	"a retried task stays in its failure group": {
		"stats/observe.go", "o.failure(old, -1)", "", "stats", "miscounted",
	},
})
