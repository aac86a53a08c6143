# Start the worker first, so that `seeder sites apply sites.yaml` knows these names.
defaults:
  plugins: [stamp, download]
  proxy:
    provider: gateway
sites:
  echo.example:
    downloader: echo
    robots: ignore
