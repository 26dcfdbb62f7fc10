# Made by `npm run generate` from src/kube/nodes/node-report.ts. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodereports.graceguard.dev
spec:
  group: graceguard.dev
  scope: Cluster
  names:
    kind: NodeReport
    plural: nodereports
    singular: nodereport
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - name: Collected
          type: date
          jsonPath: .status.collectedAt
      schema:
        openAPIV3Schema:
          type: object
          properties:
            status:
              type: object
              properties:
                source:
                  type: string
                collectedAt:
                  type: string
                  format: date-time
                bootID:
                  type: string
                uptimeSeconds:
                  type: number
                cgroupVersion:
                  type: number
                gaps:
                  type: array
                  items:
                    type: object
                    properties:
                      code:
                        type: string
                      detail:
                        type: string
                daemons:
                  type: array
                  items:
                    type: object
                    properties:
                      pid:
                        type: number
                      name:
                        type: string
                      state:
                        type: string
                kubeletMissing:
                  type: boolean
                mountNamespace:
                  type: object
                  properties:
                    pid:
                      type: number
                    kubens:
                      type: boolean
                pods:
                  type: array
                  items:
                    type: object
                    properties:
                      uid:
                        type: string
                      namespace:
                        type: string
                      name:
                        type: string
                      resourceVersion:
                        type: string
                      ghost:
                        type: boolean
                      cgroup:
                        type: string
                      complete:
                        type: boolean
                      containers:
                        type: array
                        items:
                          type: object
                          properties:
                            id:
                              type: string
                            role:
                              type: string
                            populated:
                              type: boolean
                            frozen:
                              type: boolean
                            processCount:
                              type: number
                            processes:
                              type: array
                              items:
                                type: object
                                properties:
                                  pid:
                                    type: number
                                  name:
                                    type: string
                                  state:
                                    type: string
                                  threads:
                                    type: number
                                  secondsAfterBoot:
                                    type: number
                                  killed:
                                    type: boolean
                                  leaderEnded:
                                    type: boolean
                                  entered:
                                    type: boolean
                                  blocked:
                                    type: object
                                    properties:
                                      tid:
                                        type: number
                                      wchan:
                                        type: string
                                      call:
                                        type: string
                                      mount:
                                        type: object
                                        properties:
                                          path:
                                            type: string
                                          type:
                                            type: string
                                          source:
                                            type: string
                                          device:
                                            type: string
                                          hostPath:
                                            type: string
                                          connection:
                                            type: string
                                          waiting:
                                            type: number
                                          holders:
                                            type: array
                                            items:
                                              type: object
                                              properties:
                                                pid:
                                                  type: number
                                                name:
                                                  type: string
                                                state:
                                                  type: string
                                                by:
                                                  type: string
                                                podUID:
                                                  type: string
                            stoppedShim:
                              type: object
                              properties:
                                pid:
                                  type: number
                                name:
                                  type: string
                                state:
                                  type: string
                            mounts:
                              type: array
                              items:
                                type: object
                                properties:
                                  path:
                                    type: string
                                  type:
                                    type: string
                                  source:
                                    type: string
                                  device:
                                    type: string
                                  hostPath:
                                    type: string
                                  connection:
                                    type: string
                                  waiting:
                                    type: number
                                  holders:
                                    type: array
                                    items:
                                      type: object
                                      properties:
                                        pid:
                                          type: number
                                        name:
                                          type: string
                                        state:
                                          type: string
                                        by:
                                          type: string
                                        podUID:
                                          type: string
                      strays:
                        type: array
                        items:
                          type: object
                          properties:
                            pid:
                              type: number
                            name:
                              type: string
                            state:
                              type: string
                            threads:
                              type: number
                            secondsAfterBoot:
                              type: number
                            killed:
                              type: boolean
                            leaderEnded:
                              type: boolean
                            entered:
                              type: boolean
                            blocked:
                              type: object
                              properties:
                                tid:
                                  type: number
                                wchan:
                                  type: string
                                call:
                                  type: string
                                mount:
                                  type: object
                                  properties:
                                    path:
                                      type: string
                                    type:
                                      type: string
                                    source:
                                      type: string
                                    device:
                                      type: string
                                    hostPath:
                                      type: string
                                    connection:
                                      type: string
                                    waiting:
                                      type: number
                                    holders:
                                      type: array
                                      items:
                                        type: object
                                        properties:
                                          pid:
                                            type: number
                                          name:
                                            type: string
                                          state:
                                            type: string
                                          by:
                                            type: string
                                          podUID:
                                            type: string
                      mounts:
                        type: array
                        items:
                          type: object
                          properties:
                            path:
                              type: string
                            type:
                              type: string
                            source:
                              type: string
                            device:
                              type: string
                            hostPath:
                              type: string
                            connection:
                              type: string
                            waiting:
                              type: number
                            holders:
                              type: array
                              items:
                                type: object
                                properties:
                                  pid:
                                    type: number
                                  name:
                                    type: string
                                  state:
                                    type: string
                                  by:
                                    type: string
                                  podUID:
                                    type: string
