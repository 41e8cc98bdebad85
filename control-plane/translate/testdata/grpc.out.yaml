configs:
  shop/edge:
    backends:
      shop/orders:9000:
        h2c: true
        name: orders
        namespace: shop
        port: 9000
    endpoints:
      shop/orders:9000: {}
    listeners:
      web:
        name: web
        port: 80
        protocol: HTTP
    routes:
      GRPCRoute/shop/orders:
        attachments:
        - listener: web
        kind: GRPCRoute
        name: orders
        namespace: shop
        rules:
        - filters:
            requestHeaders:
              add:
              - name: via
                value: edge
          matches:
          - path:
              value: /shop.Orders/Place
          - path:
              comparison: Prefix
              value: /shop.Orders
          - path:
              comparison: Regexp
              value: /[^/]+/(?:Ping)
          - path:
              comparison: Regexp
              value: /(?:(?-s:(?:)shop\..*(?:)))/(?:(?:)Get|(?:)List)
          - headers:
            - name: region
              value: north
          targets:
          - backend: shop/orders:9000
            weight: 1
          - weight: 1
statuses:
  GRPCRoute shop/orders:
    Gateway edge:
    - Accepted=True
    - ResolvedRefs=False (UnsupportedProtocol) Port 9001 of Service shop/orders has
      appProtocol kubernetes.io/ws, which cannot carry gRPC; use kubernetes.io/h2c
    - 'PartiallyInvalid=True (UnsupportedValue) Dropped Rule: spec.rules[1]: error
      parsing regexp: unexpected ): `a)(b`; write it in RE2 syntax'
  Gateway shop/edge:
    conditions:
    - ResolvedRefs=True
    listener web:
    - 1 of [HTTPRoute GRPCRoute]
    - Accepted=True
    - Conflicted=False
    - ResolvedRefs=True
    sets:
    - "0"
