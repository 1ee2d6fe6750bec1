; Something of everything that examples/lisp can do.

(define range (lambda (from to) (if (< from to) (cons from (range (+ from 1) to)) '())))
(define map (lambda (f list) (if list (cons (f (car list)) (map f (cdr list))) '())))
(define fold (lambda (f total list) (if list (fold f (f total (car list)) (cdr list)) total)))
(map (lambda (n) (* n n)) (range 1 8))
(fold + 0 (range 0 200))

; Each counter has a variable of its own.
(define make-counter (lambda (n) (lambda () (set! n (+ n 1)) n)))
(define a (make-counter 0))
(define b (make-counter 100))
(a)
(cons (a) (b))

; A tail call needs no stack.
(define count-down (lambda (n) (if (= n 0) 'done (count-down (- n 1)))))
(count-down 12000)
