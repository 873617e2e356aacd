# Project variables: FS_LICENSE_BASE64 (a FreeSurfer licence file, in base64), and
# DOCKER_USER and DOCKER_TOKEN to publish.
version: 2.1

parameters:
  image:
    type: string
    default: bids/lesionsim
  recon-all-minutes:
    description: Empty runs recon-all to its end, on a plan that gives a job five hours.
    type: string
    default: "25"

executors:
  builder:
    machine:
      image: ubuntu-2404:current
      docker_layer_caching: true
    resource_class: large
    environment:
      IMAGE: << pipeline.parameters.image >>

commands:
  build:
    parameters:
      target:
        type: enum
        enum: [slim, full]
    steps:
      - checkout
      - run:
          name: Build the << parameters.target >> image
          command: docker build --target << parameters.target >> --tag << parameters.target >> .
          no_output_timeout: 1h

jobs:
  lint-and-test:
    docker:
      - image: mambaorg/micromamba:2.3.2-debian12
        user: root
    resource_class: large
    steps:
      - run: apt-get update && apt-get install -y git openssh-client python3-venv
      - checkout
      - run:
          command: .ci/run
          no_output_timeout: 20m

  slim:
    executor: builder
    steps:
      - build:
          target: slim
      - run:
          name: Run both levels as an unknown user, read-only and offline
          command: |
            mkdir -m 777 /tmp/ci
            confined="docker run --rm --read-only --user 4321:4321"
            $confined --network none slim --version
            $confined -v /tmp/ci:/ci --entrypoint lesionsim slim fetch /ci --only healthy ms
            app="$confined --network none -v /tmp/ci:/ci slim /ci/healthy /ci/study"
            $app participant --ms-dir /ci/ms --participant-label 1004 --session-label 1 \
              --donor-label lj26 --controls none --loads none --registration niftyreg --methods fusion vote
            $app group
          no_output_timeout: 30m
      - store_artifacts:
          path: /tmp/ci/study/group

  # A job may run for an hour on the free plan, and each builds the image, so each tries one thing.
  full:
    parameters:
      method:
        type: string
      scan:
        type: enum
        enum: [head, stripped]
        default: head
      minutes:
        description: When to stop recon-all, which takes hours. Empty lets it finish.
        type: string
        default: ""
      size:
        type: string
        default: large
    executor: builder
    resource_class: << parameters.size >>
    steps:
      - build:
          target: full
      - run:
          name: Run << parameters.method >> as an unknown user, read-only and offline
          command: |
            echo "${FS_LICENSE_BASE64:?}" | base64 --decode > /tmp/license.txt
            FS_LICENSE=/tmp/license.txt scripts/test-full-image full \
              << parameters.method >> << parameters.scan >> << parameters.minutes >>
          no_output_timeout: 5h

  publish:
    executor: builder
    steps:
      - build:
          target: slim
      - build:
          target: full
      - run:
          name: Push both images
          command: |
            version=$(cat version)
            test "$CIRCLE_TAG" = "v$version"
            echo "$DOCKER_TOKEN" | docker login --username "$DOCKER_USER" --password-stdin
            docker tag slim "$IMAGE:$version-slim"
            docker tag slim "$IMAGE:slim"
            docker tag full "$IMAGE:$version"
            docker tag full "$IMAGE:latest"
            docker push --all-tags "$IMAGE"
          no_output_timeout: 1h

workflows:
  ship:
    jobs:
      - lint-and-test:
          filters: &every-commit-and-release
            tags:
              only: /^v.*/
      - slim:
          filters: *every-commit-and-release
      - full:
          name: first-<< matrix.scan >>
          method: first
          matrix:
            alias: first
            parameters:
              scan: [head, stripped]
          requires: [lint-and-test, slim]
          filters: &main-and-release
            branches:
              only: main
            tags:
              only: /^v.*/
      - full:
          name: freesurfer-<< matrix.scan >>
          method: freesurfer
          minutes: << pipeline.parameters.recon-all-minutes >>
          matrix:
            alias: freesurfer
            parameters:
              scan: [head, stripped]
          requires: [lint-and-test, slim]
          filters: *main-and-release
      - full:
          name: samseg
          method: samseg
          requires: [lint-and-test, slim]
          filters: *main-and-release
      - full:
          name: synthseg
          method: synthseg
          size: xlarge # It needs more than 15 GB.
          requires: [lint-and-test, slim]
          filters: *main-and-release
      - publish:
          requires: [first, freesurfer, samseg, synthseg]
          filters:
            branches:
              ignore: /.*/
            tags:
              only: /^v.*/
