package deploy

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nkeys"

	"github.com/fetchpoint/fetchpoint/internal/testenv"
)

// secureFleet restarts a new fleet's servers with further arguments.
func secureFleet(t *testing.T, natsArgs, natsEnv, redisArgs []string) *testenv.Fleet {
	fleet := testenv.StartFleet(t)
	fleet.NATS.Kill()
	fleet.NATS.Args, fleet.NATS.Env = append(fleet.NATS.Args, natsArgs...), natsEnv
	fleet.NATS.Restart(t)
	fleet.Redis.Kill()
	fleet.Redis.Args = append(fleet.Redis.Args, redisArgs...)
	fleet.Redis.Restart(t)
	return fleet
}

func TestTokenPasswordAndMutualTLS(t *testing.T) {
	t.Parallel()
	cert, key := testenv.SelfSigned(t, "127.0.0.1")
	tlsPort := testenv.FreePort(t)
	fleet := secureFleet(t,
		[]string{"--auth", "right-token", "--tlsverify", "--tlscert", cert, "--tlskey", key, "--tlscacert", cert}, nil,
		[]string{"--requirepass", "right/word", "--tls-port", strconv.Itoa(tlsPort), "--tls-cert-file", cert, "--tls-key-file", key, "--tls-ca-cert-file", cert})
	fleet = with(fleet, "FETCHPOINT_NATS_TOKEN=right-token", "FETCHPOINT_REDIS=rediss://:right%2Fword@"+testenv.Address(tlsPort))
	for _, server := range []string{"FETCHPOINT_NATS", "FETCHPOINT_REDIS"} {
		fleet = with(fleet, server+"_CA="+cert, server+"_CERT="+cert, server+"_KEY="+key)
	}
	worker := fleet.StartWorker()
	checkFetch(t, fleet)

	said := worker.Stderr.String() + workerOf(t, fleet, "--help").Run(t, 0)
	for variable, cause := range map[string]string{
		"FETCHPOINT_NATS_TOKEN=wrong-token": "refused the credentials",
		"FETCHPOINT_NATS_CA=":               "certificate",
		"FETCHPOINT_NATS_CERT=":             "NATS",
		"FETCHPOINT_REDIS_CA=":              "certificate",
		"FETCHPOINT_REDIS_CERT=":            "Redis",
		"FETCHPOINT_REDIS=rediss://:wrong-word@" + testenv.Address(tlsPort): "WRONGPASS",
	} {
		said += checkRefused(t, workerOf(t, with(fleet, variable)), cause)
	}
	if secret := regexp.MustCompile(`(right|wrong)(-token|-word|/word|%2Fword)`).FindString(said); secret != "" {
		t.Errorf("a worker gave away %s", secret)
	}
}

// operatorMode returns a NATS configuration with one account, and the credentials of a user of it.
func operatorMode(t *testing.T) (config, credentials string) {
	pair := func(prefix nkeys.PrefixByte) (nkeys.KeyPair, string) {
		keys, err := nkeys.CreatePair(prefix)
		must(t, err)
		public, err := keys.PublicKey()
		must(t, err)
		return keys, public
	}
	sign := func(claims jwt.Claims, signer nkeys.KeyPair) string {
		token, err := claims.Encode(signer)
		must(t, err)
		return token
	}
	operator, operatorID := pair(nkeys.PrefixByteOperator)
	account, accountID := pair(nkeys.PrefixByteAccount)
	_, systemID := pair(nkeys.PrefixByteAccount)
	user, userID := pair(nkeys.PrefixByteUser)
	limits := jwt.NewAccountClaims(accountID)
	limits.Limits.JetStreamLimits = jwt.JetStreamLimits{DiskStorage: -1, MemoryStorage: -1, Streams: -1, Consumer: -1}
	seed, err := user.Seed()
	must(t, err)
	file, err := jwt.FormatUserConfig(sign(jwt.NewUserClaims(userID), account), seed)
	must(t, err)
	config = fmt.Sprintf("operator: %q\nsystem_account: %s\nresolver: MEMORY\nresolver_preload: {%[2]s: %q, %s: %q}\n",
		sign(jwt.NewOperatorClaims(operatorID), operator), systemID, sign(jwt.NewAccountClaims(systemID), operator), accountID, sign(limits, operator))
	return testenv.WriteFile(t, "nats.conf", config), testenv.WriteFile(t, "user.creds", string(file))
}

func TestCredentialsFileAndRedisACL(t *testing.T) {
	t.Parallel()
	config, credentials := operatorMode(t)
	acl := projectFile(t, "deployments/redis/users.acl") + "user auditor on >audit +@all\n"
	fleet := secureFleet(t, []string{"-c", config}, nil, []string{"--aclfile", testenv.WriteFile(t, "users.acl", acl)})
	checkRefused(t, fleet.Seeder("status"), "refused the credentials")
	fleet = with(fleet, "FETCHPOINT_NATS_CREDS="+credentials)
	checkRefused(t, workerOf(t, fleet), "NOAUTH")

	fleet = with(fleet, "FETCHPOINT_REDIS=redis://fetchpoint:CHANGE-ME@"+testenv.Address(fleet.Redis.Port)+"/3")
	fleet.StartWorker()
	checkFetch(t, fleet)
	audit := &testenv.Process{Path: "redis-cli", Args: []string{"-u", "redis://auditor:audit@" + testenv.Address(fleet.Redis.Port), "acl", "log"}}
	if refusals := strings.TrimSpace(audit.Run(t, 0)); refusals != "" {
		t.Errorf("Redis refused the worker something:\n%s", refusals)
	}
	// Some of the script's commands run only after a fault.
	for _, call := range regexp.MustCompile(`\('([A-Z]{3,})'`).FindAllStringSubmatch(projectFile(t, "internal/scheduler/exchange.lua"), -1) {
		if !regexp.MustCompile(`(?i) \+` + call[1] + `\b`).MatchString(acl) {
			t.Errorf("users.acl lacks %s", call[1])
		}
	}
}

func TestNamespacesShareServersAndNothingElse(t *testing.T) {
	t.Parallel()
	shared := testenv.StartFleet(t)
	served, unserved := with(shared, "FETCHPOINT_NAMESPACE=a"), with(shared, "FETCHPOINT_NAMESPACE=b")
	served.StartWorker()
	web := testenv.StartWeb(t, 1, nil)
	unserved.Run(0, "add", "--job", "j", web.URLs(1)[0])
	checkFetch(t, served)
	if len(web.Visits()) > 0 {
		t.Error("a worker fetched another namespace's task")
	}
	unserved.StartWorker()
	checkResults(t, web.URLs(1), unserved.Run(0, "results", "--job", "j", "--follow"))
}
