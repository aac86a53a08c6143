# A shop, ported from this WebMagic site:
#
#   Site.me().setDomain("shop.example").setUserAgent("ShopBot/1").setCharset("Shift_JIS")
#       .setSleepTime(1000).setTimeOut(5000).setCycleRetryTimes(4).setRetrySleepTime(500)
#       .addHeader("Authorization", "Bearer " + token).addCookie("currency", "JPY")
#       .setAcceptStatCode(Set.of(200, 410)).setUseGzip(false);
sites:
  shop.example:
    delay: 1s
    user_agent: ShopBot/1
    charset: Shift_JIS # WebMagic's charset beats the response's
    headers:
      Authorization: Bearer ${FETCHPOINT_SECRET_SHOP_TOKEN}
    cookies:
      currency: JPY
    accept_status: [200, 410]
    compression: false
    timeouts:
      connect: 5s
      header: 5s
      idle: 5s
    retry:
      attempts: 4
      wait: 500ms
