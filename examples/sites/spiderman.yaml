# A news site, ported from this Spiderman site file:
#
#   <site name="news" url="http://news.example/" reqDelay="1.5s" thread="2" charset="GBK"
#         userAgent="NewsBot/2" skipStatusCode="404,500" timeout="20s">
#     <headers><header name="Referer" value="http://news.example/"/></headers>
#     <cookies><cookie name="edition" value="cn" host="news.example" path="/"/></cookies>
#     <validHosts><validHost value="news.example"/></validHosts>
#   </site>
sites:
  news.example:
    delay: 1.5s
    concurrency: 2
    user_agent: NewsBot/2
    headers:
      Referer: http://news.example/
    cookies:
      edition: cn
    fallback_charset: GBK # Spiderman's charset yields to the response's
    accept_status: [200, 404, 500]
    allowed_hosts: [news.example]
    timeouts:
      total: 20s
    # These two are off in Spiderman unless a site turns them on.
    https: false
    redirects:
      follow: false
