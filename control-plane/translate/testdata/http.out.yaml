configs:
  shop/edge:
    backends:
      shop/cart:80:
        name: cart
        namespace: shop
        port: 80
      shop/shadow:80:
        name: shadow
        namespace: shop
        port: 80
    endpoints:
      shop/cart:80: {}
      shop/shadow:80: {}
    listeners:
      web:
        name: web
        port: 80
        protocol: HTTP
    routes:
      HTTPRoute/shop/filters:
        attachments:
        - listener: web
        kind: HTTPRoute
        name: filters
        namespace: shop
        rules:
        - filters:
            cors:
              credentials: true
              exposeHeaders:
              - X-B
              headers:
              - X-A
              maxAge: 5
              methods:
              - '*'
              origins:
              - https://*.shop.test
            mirrors:
            - backend: shop/shadow:80
              fraction: 1
            - backend: shop/shadow:80
              fraction: 0.2
            - backend: shop/shadow:80
              fraction: 0.125
            requestHeaders:
              add:
              - name: B
                value: "2"
              remove:
              - C
              set:
              - name: A
                value: "1"
            rewrite:
              hostname: inner.test
              path:
                prefixOnly: true
                value: ""
          targets:
          - backend: shop/cart:80
            filters:
              responseHeaders:
                remove:
                - Server
            weight: 1
        - filters:
            redirect:
              status: 302
        - filters:
            redirect:
              hostname: new.test
              path:
                value: /a%20b
              port: 8443
              scheme: https
              status: 308
      HTTPRoute/shop/matches:
        attachments:
        - hostnames:
          - shop.test
          listener: web
        created: 1748736000
        kind: HTTPRoute
        name: matches
        namespace: shop
        rules:
        - backendTimeout: 500000000
          matches:
          - headers:
            - name: x-tier
              value: gold
            - comparison: Regexp
              name: x-id
              value: '[0-9]+'
            method: POST
            path:
              comparison: Prefix
              value: /cart
            query:
            - name: q
              value: a
            - name: Q
              value: b
          - path:
              value: /checkout/
          - path:
              comparison: Regexp
              value: /items/[a-z]+
          - path:
              comparison: Prefix
              value: /
          name: everything
          targets:
          - backend: shop/cart:80
            weight: 3
          - backend: shop/shadow:80
          timeout: 90000000000
        - name: no-backends
statuses:
  Gateway shop/edge:
    conditions:
    - ResolvedRefs=True
    listener web:
    - 2 of [HTTPRoute GRPCRoute]
    - Accepted=True
    - Conflicted=False
    - ResolvedRefs=True
    sets:
    - "0"
  HTTPRoute shop/filters:
    Gateway edge:
    - Accepted=True
    - ResolvedRefs=True
  HTTPRoute shop/matches:
    Gateway edge:
    - Accepted=True
    - ResolvedRefs=True
