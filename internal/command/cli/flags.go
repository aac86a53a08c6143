package cli

import (
	"os"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/pflag"

	"github.com/fetchpoint/fetchpoint/internal/broker"
)

const variableNote = "variable"

// Variable returns the name of the environment variable that stands in for a flag.
func Variable(flag string) string {
	return "FETCHPOINT_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// WithVariables lets an environment variable set each flag that define adds.
func WithVariables(flags *pflag.FlagSet, define func(*pflag.FlagSet)) {
	own := pflag.NewFlagSet("", pflag.ContinueOnError)
	own.SortFlags = false
	define(own)
	own.VisitAll(func(f *pflag.Flag) { f.Annotations = map[string][]string{variableNote: {Variable(f.Name)}} })
	flags.AddFlagSet(own)
}

func applyEnvironment(flags *pflag.FlagSet) (err error) {
	flags.VisitAll(func(f *pflag.Flag) {
		for _, name := range f.Annotations[variableNote] {
			if value := strings.TrimSpace(os.Getenv(name)); value != "" && !f.Changed && f.Value.Set(value) != nil {
				err = Usagef("%s is not a valid %s", name, f.Value.Type())
			}
		}
	})
	return err
}

// DefaultNATS is where a fleet's commands look unless told otherwise.
const DefaultNATS = "nats://127.0.0.1:4222"

// NATSFlags adds the flags that say how to reach NATS.
func NATSFlags(flags *pflag.FlagSet, config *broker.Config) {
	WithVariables(flags, func(f *pflag.FlagSet) {
		f.StringVar(&config.URL, "nats", "", "`URL` of NATS, or several with commas between; it may hold user:password")
		f.StringVar(&config.Credentials, "nats-creds", "", "NATS credentials `FILE`")
		f.StringVar(&config.Token, "nats-token", "", "NATS `TOKEN`; its variable keeps it out of process lists")
		f.StringVar(&config.CA, "nats-ca", "", "PEM `FILE` that verifies NATS's certificate")
		f.StringVar(&config.Cert, "nats-cert", "", "PEM `FILE` of a client certificate for NATS")
		f.StringVar(&config.Key, "nats-key", "", "PEM `FILE` of that certificate's key")
		f.StringVar(&config.Namespace, "namespace", "fetchpoint", "`NAME` that keeps this fleet apart from others on the same servers")
		f.IntVar(&config.Replicas, "replicas", 0, "`COPIES` of each stream: by default 3 on a cluster; a higher number adds copies to a running fleet")
	})
}

// Size is a flag's number of bytes, written as 500MB or 1GiB.
type Size struct{ Bytes *int64 }

// Set implements pflag.Value.
func (s Size) Set(text string) error {
	bytes, err := humanize.ParseBytes(text)
	*s.Bytes = int64(min(bytes, 1<<62))
	return err
}

// Type implements pflag.Value.
func (Size) Type() string { return "size" }

func (s Size) String() string {
	if s.Bytes == nil || *s.Bytes == 0 {
		return "0"
	}
	return humanize.Bytes(uint64(*s.Bytes))
}
