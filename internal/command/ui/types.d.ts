// The parts of status.json that the page reads. The Go types are in ui.go and pkg/client/status.go.

interface Snapshot {
  fleet: string;
  at: string;
  status?: FleetStatus;
  error?: string;
}

interface FleetStatus {
  jobs: JobStatus[];
  sites: SiteStatus[];
  paused_sites: string[];
  workers: WorkerStatus[];
  notices: string[];
}

interface JobStatus {
  name: string;
  phase: string;
  total: number;
  done: number;
  left: number;
  outcomes: Record<string, number>;
  failures: Failures[];
  rate: number;
  seconds_left: number | null;
}

interface Failures {
  outcome: string;
  kind: string;
  count: number;
  samples: { url: string; message: string }[] | null;
}

interface SiteStatus {
  site: string;
  tasks: number;
  waiting: string;
  min_seconds: number;
}

interface WorkerStatus {
  id: string;
  host: string;
  version: string;
  started: string;
  token_store: string;
  downloaders: string[];
  fetches: number;
  slots: number;
  tokens: number;
  results: number;
  leader: boolean;
  draining?: boolean;
}
