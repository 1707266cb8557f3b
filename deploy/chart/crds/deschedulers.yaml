# Skip this file where Deckhouse has installed its own CRD of the same name.
#
# Both versions share one schema, so neither loses a field and no conversion webhook is needed. Unknown keys are kept
# rather than pruned: a misspelt selector that vanished would widen a policy. Moorage reports them in the status.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: deschedulers.deckhouse.io
spec:
  group: deckhouse.io
  scope: Cluster
  names: {kind: Descheduler, listKind: DeschedulerList, plural: deschedulers, singular: descheduler}
  conversion: {strategy: None}
  versions:
    - name: v1alpha2
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns: &columns
        - {name: Ready, type: boolean, jsonPath: .status.ready}
        - {name: Message, type: string, jsonPath: .status.message}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema: &schema
        openAPIV3Schema:
          type: object
          description: A descheduling policy. Check one before applying it with `moorage validate`.
          required: [spec]
          x-kubernetes-preserve-unknown-fields: true
          properties:
            spec:
              type: object
              x-kubernetes-preserve-unknown-fields: true
              properties:
                strategies:
                  type: object
                  description: >-
                    lowNodeUtilization, highNodeUtilization, removeDuplicates, removePodsViolatingInterPodAntiAffinity,
                    removePodsViolatingNodeAffinity, removePodsViolatingTopologySpreadConstraint and
                    removePodsHavingTooManyRestarts. Each does nothing without `enabled: true`.
                  x-kubernetes-preserve-unknown-fields: true
                podLabelSelector:
                  type: object
                  description: Only pods that this label selector matches are moved.
                  x-kubernetes-preserve-unknown-fields: true
                namespaceLabelSelector:
                  type: object
                  description: Only pods whose namespace this label selector matches are moved.
                  x-kubernetes-preserve-unknown-fields: true
                nodeLabelSelector:
                  type: object
                  description: Pods are moved only to nodes that this label selector matches.
                  x-kubernetes-preserve-unknown-fields: true
                nodeSelector:
                  description: nodeLabelSelector as text, such as `pool=batch`. The two cannot be combined.
                  x-kubernetes-preserve-unknown-fields: true
                priorityClassThreshold:
                  type: object
                  description: >-
                    The `name` of a PriorityClass, or a `value`. Only pods of a lower priority are moved.
                    The default is system-cluster-critical.
                  x-kubernetes-preserve-unknown-fields: true
                priorityThreshold:
                  type: object
                  description: Another spelling of priorityClassThreshold.
                  x-kubernetes-preserve-unknown-fields: true
                evictLocalStoragePods:
                  type: boolean
                  description: Also move pods with emptyDir or hostPath volumes.
                protectedStorageClasses:
                  type: array
                  description: Pods with a claim of one of these storage classes stay.
                  items: {type: string}
                deschedulerPolicy:
                  type: object
                  description: v1alpha1 only. Holds globalParameters and strategies.
                  x-kubernetes-preserve-unknown-fields: true
                deploymentTemplate:
                  type: object
                  description: v1alpha1 only. It has no effect, since one descheduler serves every resource.
                  x-kubernetes-preserve-unknown-fields: true
            status:
              type: object
              properties:
                ready: {type: boolean, description: False if a fault disables the policy.}
                message: {type: string, description: "The fault or warning, by field path."}
                observedGeneration: {type: integer, format: int64}
    - name: v1alpha1
      served: true
      storage: false
      deprecated: true
      deprecationWarning: deckhouse.io/v1alpha1 Descheduler is deprecated; use deckhouse.io/v1alpha2
      subresources: {status: {}}
      additionalPrinterColumns: *columns
      schema: *schema
