package client_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/fetchpoint/fetchpoint/pkg/client"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// Fetch queues tasks and hands back their results, in one call.
func ExampleClient_Fetch() {
	ctx := context.Background()
	c, err := client.Connect(ctx, fleet) // such as client.Config{URL: "nats://127.0.0.1:4222"}
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	urls := client.URLs(shop+"/nails", shop+"/screws")
	_, err = c.Fetch(ctx, "once", urls, client.AddOptions{}, client.ReadOptions{}, func(r *task.FetchResult) error {
		text, err := r.Page.Text()
		fmt.Println(r.Outcome, text)
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Unordered output:
	// ok All about nails
	// ok All about screws
}

// One program can add a job's tasks, and another read the results.
func ExampleClient_Add() {
	ctx := context.Background()
	c, err := client.Connect(ctx, fleet)
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	tasks := client.Tasks(task.Task{ID: "A1", URL: shop + "/nails"}, task.Task{ID: "A2", URL: "no URL"})
	added, err := c.Add(ctx, "prices", tasks, client.AddOptions{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(added.Tasks, "tasks,", added.Rejected, "rejected")

	err = c.Read(ctx, "prices", client.ReadOptions{Follow: true}, func(r *task.FetchResult) error {
		fmt.Println(r.ID, r.Outcome)
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
	// Unordered output:
	// 2 tasks, 1 rejected
	// A1 ok
	// A2 invalid
}

// A service publishes to an open job, and shares the results among its copies as a group.
func ExampleClient_Publish() {
	ctx := context.Background()
	c, err := client.Connect(ctx, fleet)
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	if err := c.OpenJob(ctx, "previews", &client.Retention{Acknowledged: true, MaxAge: 24 * time.Hour}); err != nil {
		log.Fatal(err)
	}
	if err := c.Publish(ctx, "previews", task.Task{ID: "message-7", URL: shop + "/nails"}); err != nil {
		log.Fatal(err)
	}
	err = c.Read(ctx, "previews", client.ReadOptions{Follow: true, Group: "app"}, func(r *task.FetchResult) error {
		fmt.Println(r.ID, r.Status)
		return c.CloseJob(ctx, "previews") // until then, Read waits for more
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: message-7 200
}
