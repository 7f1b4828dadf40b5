import errand

worker = errand.Worker()
worker.handle("echo", "1")(lambda job: job.data)
worker.start()
