// Applies a folder of manifests with cli-utils, and prints the applier's event channel:
//
//	kube-progress run -- go run . -namespace shop ./manifests
package main

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/kubectl/pkg/cmd/util"
	"sigs.k8s.io/cli-utils/pkg/apply"
	"sigs.k8s.io/cli-utils/pkg/common"
	"sigs.k8s.io/cli-utils/pkg/inventory"
	"sigs.k8s.io/cli-utils/pkg/manifestreader"
)

func main() {
	namespace := flag.String("namespace", "default", "where the inventory, and objects with no namespace, go")
	timeout := flag.Duration("timeout", time.Minute, "how long to wait for each group of objects")
	asJSON := flag.Bool("json", false, "print json.Marshal's form, which has status messages but also whole objects")
	flag.Parse()

	factory := util.NewFactory(genericclioptions.NewConfigFlags(true))
	reader := manifestreader.PathManifestReader{
		Path:          flag.Arg(0),
		ReaderOptions: manifestreader.ReaderOptions{Mapper: must(factory.ToRESTMapper()), Namespace: *namespace},
	}
	objects := must(reader.Read())
	client := must(inventory.ClusterClientFactory{}.NewClient(factory))
	applier := must(apply.NewApplierBuilder().WithFactory(factory).WithInventoryClient(client).Build())

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	options := apply.ApplierOptions{EmitStatusEvents: true, ReconcileTimeout: *timeout, PruneTimeout: *timeout}

	// This loop is all that kube-progress needs. It gives the verdict, and the exit code.
	for e := range applier.Run(ctx, inventoryIn(*namespace), objects, options) {
		if *asJSON {
			fmt.Println(string(must(json.Marshal(e))))
		} else {
			fmt.Println(e)
		}
	}
}

// inventoryIn names the ConfigMap that remembers what was applied, so that a later run can prune.
func inventoryIn(namespace string) inventory.Info {
	object := &unstructured.Unstructured{}
	object.SetAPIVersion("v1")
	object.SetKind("ConfigMap")
	object.SetNamespace(namespace)
	object.SetName("go-applier")
	object.SetLabels(map[string]string{common.InventoryLabel: "go-applier-" + namespace})
	return inventory.WrapInventoryInfoObj(object)
}

func must[T any](value T, err error) T {
	if err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
	return value
}
