apiVersion: v2
name: gatewright
description: Runs each Gateway API Gateway as a Deployment, with your mesh chart's pull secrets, mirror and labels
type: application
version: 0.1.0
appVersion: "0.1.0"
keywords: [gateway-api, service-mesh, private-registry]
annotations:
  artifacthub.io/license: Apache-2.0
