package browser

import (
	"context"
	"fmt"
	"os/exec"
	"strings"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/systeminfo"
	"github.com/chromedp/chromedp"

	"github.com/fetchpoint/fetchpoint/internal/web/render"
	"github.com/fetchpoint/fetchpoint/internal/web/render/memory"
	"github.com/fetchpoint/fetchpoint/internal/web/render/proxy"
)

const (
	loopback = "127.0.0.1:0"
	// A Chromium that has grown by more than this between pages is replaced.
	maxGrowth = 512 << 20
)

// chromium is one running browser.
type chromium struct {
	// root is chromedp's context for the browser, and ends when the browser does.
	root context.Context
	kill context.CancelFunc
	// deadEnd takes whatever the browser sends on its own behalf, and refuses it.
	deadEnd    *proxy.Proxy
	firstUsage int64
	spoilt     bool
}

func launch(ctx context.Context, path string) (render.Engine, error) {
	deadEnd, err := proxy.Listen(loopback)
	if err != nil {
		return nil, err
	}
	// chromedp adds --no-sandbox for root, and for nobody else.
	options := []chromedp.ExecAllocatorOption{chromedp.ExecPath(path), chromedp.ModifyCmdFunc(func(cmd *exec.Cmd) {
		bindToParent(cmd)
		confineTemporaryFiles(cmd)
	})}
	options = append(options, chromedp.ProxyServer(deadEnd.URL(deadEnd.Addr().Port)), chromedp.Flag("proxy-bypass-list", proxy.Bypass))
	for _, flag := range proxy.ChromiumFlags(deadEnd.Addr().IP.String()) {
		if name, value, ok := strings.Cut(strings.TrimPrefix(flag, "--"), "="); ok {
			options = append(options, chromedp.Flag(name, value))
		} else {
			options = append(options, chromedp.Flag(name, true))
		}
	}
	allocator, kill := chromedp.NewExecAllocator(context.Background(), options...)
	root, _ := chromedp.NewContext(allocator, chromedp.WithLogf(func(string, ...any) {}))
	c := &chromium{root: root, kill: kill, deadEnd: deadEnd}

	defer context.AfterFunc(ctx, kill)()
	if err := chromedp.Do(root); err != nil {
		c.Close()
		return nil, fmt.Errorf("%s did not start: %w", path, err)
	}
	return c, nil
}

// confineTemporaryFiles moves the browser's temporary files into its profile, which chromedp removes even after a kill.
func confineTemporaryFiles(cmd *exec.Cmd) {
	const longestForSockets = 60
	for _, arg := range cmd.Args {
		if profile, ok := strings.CutPrefix(arg, "--user-data-dir="); ok && len(profile) <= longestForSockets {
			cmd.Env = append(cmd.Env, "TMPDIR="+profile)
		}
	}
}

func (c *chromium) Usable() bool {
	if c.spoilt {
		return false
	}
	// Asking for the processes also shows that the browser still answers.
	ctx, cancel := context.WithTimeout(c.root, 10*time.Second)
	defer cancel()
	usage, err := c.memoryUsed(ctx)
	return err == nil && (c.firstUsage == 0 || usage-c.firstUsage < maxGrowth)
}

func (c *chromium) Close() {
	c.kill()
	c.deadEnd.Close()
}

func (c *chromium) browser() *chromedp.Browser { return chromedp.FromContext(c.root).Browser }

// memoryUsed adds up all of the browser's processes.
func (c *chromium) memoryUsed(ctx context.Context) (total int64, err error) {
	processes, err := cdp.Call(ctx, c.browser(), systeminfo.GetProcessInfo, cdp.Empty{})
	for _, process := range processes.ProcessInfo {
		total += memory.Used(int(process.ID))
	}
	return total, err
}

func (c *chromium) Render(ctx context.Context, v *render.Visit) (render.Snapshot, error) {
	// Whatever the page is stuck in, it ends with the browser.
	spare := context.AfterFunc(ctx, c.kill)
	snapshot, err := c.renderInTab(ctx, v)
	c.spoilt = !spare() || err != nil
	if err != nil && c.root.Err() != nil {
		err = errBrowserDied
	}
	return snapshot, err
}
